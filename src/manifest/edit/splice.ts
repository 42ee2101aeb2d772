import type { Span } from '../yaml/split.js';

/** Text that takes the place of a span. */
export interface Splice extends Span {
  readonly text: string;
}

export const insertion = (offset: number, text: string): Splice => ({ start: offset, end: offset, text });

/** The splices must be in order. */
export function spliced(text: string, splices: readonly Splice[]): string {
  const pieces = splices.map((splice, index) => text.slice(splices[index - 1]?.end ?? 0, splice.start) + splice.text);
  return pieces.join('') + text.slice(splices.at(-1)?.end ?? 0);
}
