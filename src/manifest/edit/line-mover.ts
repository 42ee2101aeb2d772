import { resolve } from 'node:path';
import type { Place } from '../source.js';
import type { FileEdit } from './save.js';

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
  const shifts = new Map<FileEdit, Shift[]>();
  const byFile = new Map(edits.map((edit) => [resolve(edit.source.file), edit]));
  return ({ file, position }) => {
    const edit = byFile.get(resolve(file));
    if (position === undefined || edit === undefined) return { file, position };
    if (!shifts.has(edit)) shifts.set(edit, shiftsOf(edit));
    const added = shifts.get(edit)?.findLast(([line]) => line < position.line)?.[1] ?? 0;
    return { file, position: { ...position, line: position.line + added } };
  };
}
