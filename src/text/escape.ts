// Control characters, line separators, direction overrides and lone surrogates: all that can forge or hide output.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;
const BEYOND_ASCII = /[^ -~]/;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };
const PLAIN_NAME = /^[\w./-]{0,63}$/;
// Valid container and volume names have at most 63 characters, so only invalid ones are cut.
const LONGEST_QUOTED = 80;

/** Makes text safe for one line of a terminal, log or warning, by spelling out what is not printable. */
export function printable(text: string): string {
  if (!BEYOND_ASCII.test(text)) return text;
  return text.replace(
    UNPRINTABLE,
    (character) => SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Cuts text to `length` UTF-16 units, ellipsis included, without splitting a surrogate pair. */
export function truncate(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, Math.max(0, length - 3)).replace(/[\ud800-\udbff]$/, '')}...`;
}

/** Puts a user's name or value in a message: quoted, printable and of bounded length. */
export function quote(text: string): string {
  if (PLAIN_NAME.test(text)) return `"${text}"`;
  return `"${printable(truncate(text, LONGEST_QUOTED).replace(/["\\]/g, '\\$&'))}"`;
}
