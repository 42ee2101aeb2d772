import { formatPath, isObject, type FieldPath } from '../../kube/json.js';
import type { PolicyDocument } from '../../policy/document.js';
import { PolicyError } from '../../policy/policy-error.js';
import { Policy } from '../../policy/policy.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import { count } from '../../text/words.js';
import { Document, readDocument } from '../document.js';
import { readFile } from '../files.js';
import { schemaErrors } from './schema-errors.js';
import { byPosition, formatPlace, Source, type InputError, type Place } from '../source.js';
import { Kind } from '../yaml/outline.js';
import { splitDocuments } from '../yaml/split.js';

interface Complaint {
  readonly place: Place;
  readonly text: string;
}

const MOST_SHOWN = 10;
// No valid policy goes deeper than overrides[0].defaults.sizeLimits[0].size.
const DEEPEST_FIELD = 6;

/**
 * Sections that count as absent when all their entries are commented out. An exemption's keys are not among them, as
 * it would widen, nor is `excludedNamespaces`, which would go back to the very entry that was commented out.
 */
const MAY_BE_BLANK =
  /^(?:(?:overrides\[\d+\]\.)?(?:rules|maximum|defaults|defaults\.sizeLimits)|kubelet|overrides|exemptions|customWorkloads)$/;

function refuse(complaints: readonly Complaint[]): never {
  const lines = complaints
    .toSorted((first, second) => byPosition(first.place, second.place))
    .slice(0, MOST_SHOWN)
    .map(({ place, text }) => `${formatPlace(place)}: ${text}`);
  if (complaints.length > MOST_SHOWN) lines.push(`and ${count(complaints.length - MOST_SHOWN, 'more error')}`);
  throw new UserError(lines.join('\n'));
}

const unreadable = (error: InputError): Complaint => ({ place: error, text: `${error.message}; ${error.fix}` });

function onlyDocument(source: Source): Document | undefined {
  let only: Document | undefined;
  for (const span of splitDocuments(source.text)) {
    const document = readDocument(source, span);
    if (!(document instanceof Document)) refuse([unreadable(document)]);
    if (document.value === null) continue;
    if (only !== undefined) {
      refuse([{ place: document.locate([]), text: 'a policy file holds one document; merge this one into the first' }]);
    }
    only = document;
  }
  return only;
}

/** kubectl lets the last of two equal keys win. In a policy that would silently drop the first. */
function duplicateKeys(document: Document): Complaint[] {
  const { outline } = document;
  const complaints: Complaint[] = [];
  for (let node = 0; node < outline.size; node++) {
    if (outline.kind(node) !== Kind.mapping) continue;
    const seen = new Map<unknown, Place>();
    for (const { key } of outline.entries(node)) {
      const name = outline.value(key);
      if (typeof name !== 'string' || outline.isMergeKey(key)) continue;
      const place = document.place({ start: outline.start(key), end: outline.end(key) });
      const line = seen.get(name)?.position?.line;
      if (line === undefined) seen.set(name, place);
      else complaints.push({ place, text: `duplicate key ${quote(name)}; merge it with the one on line ${line}` });
    }
  }
  return complaints;
}

/** Plain JSON, without the blank sections. */
function tidied(value: unknown, path: FieldPath): unknown {
  if (typeof value === 'bigint') return String(value);
  if (path.length >= DEEPEST_FIELD) return value;
  if (Array.isArray(value)) return value.map((item, index) => tidied(item, [...path, index]));
  if (!isObject(value)) return value;
  const kept = Object.keys(value).filter(
    (key) => value[key] !== null || !MAY_BE_BLANK.test(formatPath([...path, key])),
  );
  return Object.fromEntries(kept.map((key) => [key, tidied(value[key], [...path, key])]));
}

function readPolicy(source: Source): Policy {
  const document = onlyDocument(source);
  if (document === undefined) return new Policy();
  const complaintOf = ({ field, reason, message }: PolicyError): Complaint => ({
    place: document.locate(field),
    text: field.length === 0 ? reason : message,
  });
  const content = tidied(document.value, []);
  const errors = schemaErrors(content, (field) => document.spelling(field));
  const complaints = [...duplicateKeys(document), ...errors.map(complaintOf)];
  if (complaints.length > 0) refuse(complaints);
  try {
    return new Policy(content as PolicyDocument);
  } catch (error) {
    if (error instanceof PolicyError) refuse([complaintOf(error)]);
    throw error;
  }
}

/** Reads a policy from YAML or JSON. `file` names the text in the UserError that a bad one throws. */
export function parsePolicy(text: string, file = 'policy'): Policy {
  return readPolicy(new Source(file, text.replace(/^\ufeff/, '')));
}

/** Reads a policy file. It rejects with a UserError that gives the file, line, column and cause. */
export function loadPolicyFile(file: string): Promise<Policy> {
  return new Promise((resolve) => {
    const source = readFile(file);
    if (!(source instanceof Source)) refuse([{ place: source, text: `cannot load the policy: ${source.message}` }]);
    resolve(readPolicy(source));
  });
}
