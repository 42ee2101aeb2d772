import { asList, isObject, type FieldPath, type JsonObject } from '../kube/json.js';
import type { FieldProblem } from '../kube/pod.js';
import { POLICY_API_VERSION } from '../policy/document.js';
import { quote } from '../text/escape.js';
import { nearestField } from '../text/suggest.js';
import { Document, readDocument } from './document.js';
import type { Source } from './source.js';
import { splitDocuments } from './yaml/split.js';

/** What a document holds: Kubernetes objects, things that were meant to be, and other YAML, such as our own policy. */
type Content =
  | { readonly type: 'object'; readonly object: JsonObject; readonly path: FieldPath }
  | { readonly type: 'problem'; readonly problem: FieldProblem }
  | { readonly type: 'other'; readonly isPolicy: boolean };

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

const isTyped = (value: unknown): value is JsonObject & { kind: string } =>
  isObject(value) && isText(value.apiVersion) && isText(value.kind);

const problem = (field: FieldPath, message: string, fix: string): Content => ({
  type: 'problem',
  problem: { field, message, fix },
});

/** A Chart.yaml has an apiVersion and a values.yaml may have a kind, so it takes two of an object's usual keys. */
function looksLikeObject(value: JsonObject): boolean {
  const keys = new Set(Object.keys(value).map((key) => key.toLowerCase()));
  const has = (...names: string[]): number => names.filter((name) => keys.has(name)).length;
  return has('apiversion', 'kind') > 0 && has('apiversion', 'kind', 'metadata', 'spec', 'items') > 1;
}

function untyped(value: JsonObject, path: FieldPath): Content {
  const key = isText(value.apiVersion) ? 'kind' : 'apiVersion';
  const misspelt = Object.keys(value).find((written) => written !== key && nearestField(written, [key]) !== undefined);
  if (misspelt !== undefined) return problem([...path, misspelt], `unknown field ${quote(misspelt)}`, `write ${key}`);
  const example = key === 'kind' ? 'Deployment' : 'apps/v1';
  return problem([...path, key], `the object has no ${key}`, `set it, as in "${key}: ${example}"`);
}

function* itemsOf(list: JsonObject & { kind: string }, items: readonly unknown[], path: FieldPath): Generator<Content> {
  // The API server leaves the type out of the items of a PodList and its like.
  const implied = { apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, '') };
  for (const [index, item] of items.entries()) {
    const at = [...path, 'items', index];
    if (!isObject(item)) yield problem(at, 'each item of a List must be an object', 'remove this one');
    else yield* objectsIn(item.kind == null && item.apiVersion == null ? { ...item, ...implied } : item, at);
  }
}

function* objectsIn(value: JsonObject, path: FieldPath): Generator<Content> {
  if (!isTyped(value)) yield untyped(value, path);
  else if (Array.isArray(value.items)) yield* itemsOf(value, value.items, path);
  else if (value.kind !== 'List') yield { type: 'object', object: value, path };
  else if (value.items != null) yield problem([...path, 'items'], 'items must be a list', 'start each with "- "');
}

/** Lists are flattened, and an empty document holds nothing. */
export function* contentsOf(value: unknown): Generator<Content> {
  if (value === null) return;
  if (isObject(value) && value.apiVersion === POLICY_API_VERSION) {
    yield { type: 'other', isPolicy: true };
  } else if (isTyped(value) || (isObject(value) && looksLikeObject(value))) {
    yield* objectsIn(value, []);
  } else if (Array.isArray(value) && value.some(isTyped)) {
    yield problem([0], 'kubectl does not read a bare list of objects', 'make them the items of a "kind: List"');
  } else {
    yield { type: 'other', isPolicy: false };
  }
}

/** The keys and values of a map, or the indexes and items of a list. */
export const entriesOf = (value: unknown): [string | number, unknown][] =>
  isObject(value) ? Object.entries(value) : [...asList(value).entries()];

/** The objects of the documents whose text matches. The others are not parsed, and one that cannot be is passed over. */
export function* objectsMatching(
  source: Source,
  pattern: Pick<RegExp, 'test'>,
): Generator<{ document: Document; object: JsonObject; path: FieldPath }> {
  for (const span of splitDocuments(source.text)) {
    const document = pattern.test(source.text.slice(span.start, span.end)) && readDocument(source, span);
    if (!(document instanceof Document)) continue;
    for (const content of contentsOf(document.value)) {
      if (content.type === 'object') yield { document, object: content.object, path: content.path };
    }
  }
}

/** For Helm and kustomize, which read JSON as YAML. */
export const jsonOf = (value: unknown): string =>
  JSON.stringify(value ?? null, (_, child: unknown) => (typeof child === 'bigint' ? Number(child) : child));
