import { printable } from './escape.js';

/** One word for a POSIX shell, whatever the text holds. */
export function shellWord(text: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** A command to paste. Each word stays one word, and stays on one line. */
export const shellCommand = (words: readonly string[]): string =>
  words.map((word) => shellWord(printable(word))).join(' ');
