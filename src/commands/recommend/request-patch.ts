import { jsonPointer, valueAt, type FieldPath, type JsonObject } from '../../kube/json.js';
import { isBuiltIn, type GroupKind } from '../../kube/workloads.js';

/** As `kubectl patch` takes it, in `--type` and `--patch`. */
export interface KubectlPatch {
  readonly type: 'strategic' | 'json';
  readonly body: unknown;
}

/** A new value in one of a template's containers or volumes. */
export interface Change {
  /** From the object's root, through the list and the index of the container or volume. */
  readonly field: FieldPath;
  readonly value: string;
}

const nested = (path: FieldPath, leaf: unknown): unknown =>
  path.reduceRight<unknown>((value, key) => ({ [key]: value }), leaf);

/** Sets a field, and returns what a JSON patch would add: the first part of the path that was missing, and its value. */
function setField(root: unknown, field: FieldPath, value: string): { path: string; value: unknown } {
  let depth = 1;
  while (depth < field.length && valueAt(root, field.slice(0, depth)) != null) depth++;
  Object.assign(valueAt(root, field.slice(0, depth - 1)) as object, nested(field.slice(depth - 1), value));
  return { path: jsonPointer(field.slice(0, depth)), value: nested(field.slice(depth), value) };
}

/** It finds containers and volumes by name, so it holds whatever else has changed since. */
function strategicPatch(object: JsonObject, specPath: FieldPath, changes: readonly Change[]): KubectlPatch {
  const lists: Record<string, object[]> = {};
  for (const { field, value } of changes) {
    const [list = '', index = 0] = field.slice(specPath.length);
    const entry = ((lists[list] ??= [])[Number(index)] ??= {
      name: valueAt(object, [...specPath, list, index, 'name']),
    });
    setField(entry, field.slice(specPath.length + 2), value);
  }
  // The entries stay in the template's order, since the API server sorts the merged list by the patch's.
  const spec = Object.fromEntries(Object.entries(lists).map(([list, entries]) => [list, entries.flat()]));
  return { type: 'strategic', body: nested(specPath, spec) };
}

/**
 * The patch, and the object as it will then be. Custom kinds have no strategic merge, so they get a JSON patch, which
 * fails as a whole if a container or volume has moved.
 */
export function patchWith(
  object: JsonObject,
  type: GroupKind,
  specPath: FieldPath,
  changes: readonly Change[],
): { patch: KubectlPatch; patched: JsonObject } {
  const patched = JSON.parse(JSON.stringify(object)) as JsonObject;
  const body = changes.flatMap(({ field, value }) => {
    const name = [...field.slice(0, specPath.length + 2), 'name'];
    return [
      { op: 'test', path: jsonPointer(name), value: valueAt(object, name) },
      { op: 'add', ...setField(patched, field, value) },
    ];
  });
  return { patched, patch: isBuiltIn(type) ? strategicPatch(object, specPath, changes) : { type: 'json', body } };
}
