const UNITS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(?:\d{1,9}(?:\.\d{1,3})?(?:ms|[smhd])){1,5}$/;

export const DAY_MILLISECONDS = 86_400_000;

/** `90s`, `35d` or `1h30m`, in milliseconds. Undefined for any other text. */
export function durationMs(text: string): number | undefined {
  if (!DURATION.test(text)) return undefined;
  let milliseconds = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) {
    milliseconds += Number(amount) * (UNITS[unit] ?? 0);
  }
  return Math.round(milliseconds);
}
