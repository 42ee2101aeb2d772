import { asObject, childOf, type FieldPath } from '../../kube/json.js';

/** A string for one field. */
export interface FieldValue {
  readonly path: FieldPath;
  readonly value: string;
}

type Collection = Record<string | number, unknown>;

/** A copy with the fields set, and with the maps that lead to them. It shares all that stays the same. */
export function withValues(root: unknown, fields: readonly FieldValue[]): unknown {
  const copies = new Set<unknown>();
  const copyOf = (value: unknown): Collection => {
    const copy = copies.has(value) ? value : Array.isArray(value) ? value.slice() : { ...asObject(value) };
    copies.add(copy);
    return copy as Collection;
  };
  const result = copyOf(root);
  for (const { path, value } of fields) {
    let holder = result;
    path.forEach((step, depth) => {
      if (depth === path.length - 1) holder[step] = value;
      else holder = holder[step] = copyOf(childOf(holder, step));
    });
  }
  return result;
}
