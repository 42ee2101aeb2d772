import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatchHunk } from 'diff';
import type { Source } from '../source.js';
import { spliced, type FileEdit, type Splice } from './splice.js';

const CONTEXT_LINES = 3;

/** Whole lines around one or more splices. */
interface Region {
  readonly start: number;
  end: number;
  readonly splices: Splice[];
}

function regionsOf({ text }: Source, splices: readonly Splice[]): Region[] {
  const regions: Region[] = [];
  for (const splice of splices) {
    let { start, end } = splice;
    // The splice's own line, and one more in case the library moves the change past an equal line.
    for (let line = 0; line < CONTEXT_LINES + 2; line++) {
      start = start < 2 ? 0 : text.lastIndexOf('\n', start - (line === 0 ? 1 : 2)) + 1;
      end = text.indexOf('\n', end) + 1 || text.length;
    }
    const last = regions.at(-1);
    if (last === undefined || last.end < start) regions.push({ start, end, splices: [splice] });
    else {
      last.end = end;
      last.splices.push(splice);
    }
  }
  return regions;
}

/**
 * A unified diff that `git apply` takes. Comparing takes time by the square of the changes, so each region is compared
 * by itself. `mark` is the file's byte order mark.
 */
export function unifiedDiff({ source, splices }: FileEdit, name: string, mark: string): string {
  const hunks: StructuredPatchHunk[] = [];
  let added = 0;
  for (const { start, end, splices: inside } of regionsOf(source, splices)) {
    const before = source.text.slice(start, end);
    const after = spliced(
      before,
      inside.map((splice) => ({ ...splice, start: splice.start - start, end: splice.end - start })),
    );
    const prefix = start === 0 ? mark : '';
    const patch = structuredPatch('', '', prefix + before, prefix + after, '', '', { context: CONTEXT_LINES });
    const skipped = source.lineAt(start).line - 1;
    const shift = skipped + added;
    for (const hunk of patch.hunks) {
      hunks.push({ ...hunk, oldStart: hunk.oldStart + skipped, newStart: hunk.newStart + shift });
      added += hunk.newLines - hunk.oldLines;
    }
  }
  const names = { oldFileName: `a/${name}`, newFileName: `b/${name}`, oldHeader: undefined, newHeader: undefined };
  return formatPatch({ ...names, hunks }, FILE_HEADERS_ONLY);
}
