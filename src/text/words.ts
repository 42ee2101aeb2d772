/** "1 pod", "2 pods". */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

/** "a", "a and b", "a, b and c". */
export function listOf(items: readonly string[], conjunction: 'and' | 'or' = 'and'): string {
  if (items.length <= 1) return items.join('');
  return `${items.slice(0, -1).join(', ')} ${conjunction} ${items.slice(-1).join('')}`;
}

/** Names the first few items and counts the rest: "a, b and 7 more". */
export function firstFew<Item>(items: readonly Item[], shown: number, name: (item: Item) => string): string {
  const names = items.slice(0, shown).map(name);
  return listOf(items.length > shown ? [...names, `${items.length - shown} more`] : names);
}
