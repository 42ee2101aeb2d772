import { resolve } from 'node:path';
import type { Place, Source } from '../source.js';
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

export interface FileEdit {
  /** The file's absolute path, with links followed. */
  readonly realPath: string;
  readonly source: Source;
  /** In order, and from the start of the source's text. */
  readonly splices: readonly Splice[];
}

type Shift = readonly [line: number, added: number];

const lineBreaksIn = (text: string): number => text.split('\n').length - 1;

/** For each line that a splice starts on, the lines that it and all earlier splices add. */
function shiftsOf({ source, splices }: FileEdit): Shift[] {
  let added = 0;
  return splices.map(({ start, end, text }) => {
    added += lineBreaksIn(text) - lineBreaksIn(source.text.slice(start, end));
    return [source.lineAt(start).line, added];
  });
}

/** Gives a place's line in its file once the edits are saved. */
export function lineMover(edits: readonly FileEdit[]): (place: Place) => Place {
  const shifts = new Map(edits.map((edit) => [resolve(edit.source.file), shiftsOf(edit)]));
  return ({ file, position }) => {
    if (position === undefined) return { file, position };
    const added = shifts.get(resolve(file))?.findLast(([line]) => line < position.line)?.[1] ?? 0;
    return { file, position: { ...position, line: position.line + added } };
  };
}
