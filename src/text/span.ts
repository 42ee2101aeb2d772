/** A length of time as a flag takes it, in its two largest units: `90s` is `1m30s`, and a week is `7d`. */
export function spanText(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const parts = [`${Math.floor(hours / 24)}d`, `${hours % 24}h`, `${minutes % 60}m`, `${seconds % 60}s`];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return first < 0
    ? '0s'
    : parts
        .slice(first, first + 2)
        .filter((part) => !part.startsWith('0'))
        .join('');
}
