import { asList, asObject, childOf, type FieldPath } from '../../kube/json.js';

/** A string for one field. */
export interface FieldValue {
  readonly path: FieldPath;
  readonly value: string;
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group === undefined) groups.set(key, [item]);
    else group.push(item);
  }
  return groups;
}

/** A copy with the fields set, and with the maps that lead to them. It shares all that stays the same. */
export function withValues(root: unknown, fields: readonly FieldValue[], depth = 0): unknown {
  const [first] = fields;
  if (first === undefined) return root;
  if (first.path.length === depth) return first.value;
  const copy = typeof first.path[depth] === 'number' ? [...asList(root)] : { ...asObject(root) };
  for (const [step, inner] of groupBy(fields, ({ path }) => path[depth] ?? '')) {
    Object.assign(copy, { [step]: withValues(childOf(root, step), inner, depth + 1) });
  }
  return copy;
}
