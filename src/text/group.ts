/** Adds an item to the list under `key`, which it starts if there is none. */
export function appendTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}

/** Node.js 20 has no `Map.groupBy`. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) appendTo<Key, Item>(groups, keyOf(item), item);
  return groups;
}

/** Orders names in the same way in every locale. */
export const compareText = (first: string, second: string): number => (first < second ? -1 : Number(first > second));
