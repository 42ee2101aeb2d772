const NOTHING: readonly never[] = [];

/** `flatMap`, which is slow in V8, for a list that nearly always has one item or none: the pods of an object. */
export function gather<Item, Part>(items: readonly Item[], partsOf: (item: Item) => readonly Part[]): readonly Part[] {
  if (items.length > 1) return items.flatMap(partsOf);
  return items[0] === undefined ? NOTHING : partsOf(items[0]);
}
