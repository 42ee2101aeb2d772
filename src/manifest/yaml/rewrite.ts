// js-yaml misreads two things that kubectl reads. Both are respelt before it sees them.

const LAST_DASH_ON_LINE = /-(?=[ \t]*(?:[\r\n]|$)|[ \t]+#)(?<=(?:^|[\r\n])((?:[-?: ]* )?)-)/g;
const NEXT_CONTENT = /[\r\n]( *)(?! )[ \t]*[^\s#]/g;
const BREAK_BEFORE_COLON = /"([ \t]*[\r\n]\s*):/g;

/** The offsets of the list entries that are only a `-`. A line of a long string can look the same. */
export function findBareDashes(text: string): number[] {
  const dashes: number[] = [];
  for (const { index, 1: before = '' } of text.matchAll(LAST_DASH_ON_LINE)) {
    NEXT_CONTENT.lastIndex = index;
    const nextIndent = NEXT_CONTENT.exec(text)?.[1] ?? '';
    if (nextIndent.length <= before.length) dashes.push(index);
  }
  return dashes;
}

/**
 * When a list ends in a bare `-`, as a template leaves for an empty argument, js-yaml 4 takes the next entry of the
 * outer list for one more of the inner: a whole container vanishes into `args`. It reads `- ~` correctly.
 */
export class FilledDashes {
  readonly text: string;
  /** How many dashes come before the offset that was last asked for. The parser asks nearly in order. */
  private passed = 0;

  constructor(
    original: string,
    private readonly dashes: readonly number[],
  ) {
    this.text = [-1, ...dashes].map((dash, index) => original.slice(dash + 1, dashes[index])).join('- ~');
  }

  /** The same place in the original text. Each `~` lies on its dash. */
  originalOffset(offset: number): number {
    while (this.passed < this.dashes.length && this.tildeAt(this.passed) <= offset) this.passed++;
    while (this.passed > 0 && this.tildeAt(this.passed - 1) > offset) this.passed--;
    return offset - 2 * this.passed;
  }

  private tildeAt(index: number): number {
    return (this.dashes[index] ?? 0) + 2 * (index + 1);
  }
}

/** JSON allows a line break between a key and its colon, and YAML does not. No key or value moves. */
export function withColonsAtKeys(text: string): string {
  if (!/^\s*\{/.test(text) || text.search(BREAK_BEFORE_COLON) < 0) return text;
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  return text.replace(BREAK_BEFORE_COLON, '":$1');
}
