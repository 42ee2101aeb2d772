export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface DocumentSpan extends Span {
  /** The span is a `---` line with more than a comment after it, which kubectl refuses. */
  readonly isBadSeparator?: true;
}

const BYTE_ORDER_MARK = '\ufeff';
const GOOD_SEPARATOR = /^---\s*(?:#|$)/;

function matchEnd(pattern: RegExp, text: string, from: number): number | undefined {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** Where the first braces from `start` on close, if another object follows them. */
function endOfStreamedJson(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let position = start; position < text.length; position++) {
    const character = text[position];
    if (character === '\\') position++;
    else if (character === '"') inString = !inString;
    else if (!inString && character === '{') depth++;
    else if (!inString && character === '}' && --depth === 0) {
      return matchEnd(/\s*\{/y, text, position + 1) === undefined ? undefined : position + 1;
    }
  }
  return undefined;
}

function* splitAtSeparators(text: string, from: number): Generator<DocumentSpan> {
  const after = (start: number): number => (text[start] === BYTE_ORDER_MARK ? start + 1 : start);
  const nextSeparator = (position: number): number => text.indexOf('\n---', position) + 1 || text.length;
  let start = from;
  let separator = text.startsWith('---', from) ? from : nextSeparator(from);
  while (separator < text.length) {
    if (separator > start) yield { start: after(start), end: separator };
    start = text.indexOf('\n', separator) + 1 || text.length;
    if (!GOOD_SEPARATOR.test(text.slice(separator, start)))
      yield { start: separator, end: start, isBadSeparator: true };
    separator = nextSeparator(start - 1);
  }
  if (start < text.length) yield { start: after(start), end: text.length };
}

/** Cuts a file into documents as kubectl does: JSON objects that follow each other, or the text between `---` lines. */
export function* splitDocuments(text: string): Generator<DocumentSpan> {
  let start = 0;
  while (matchEnd(/\s*\{/y, text, start) !== undefined) {
    const end = endOfStreamedJson(text, start);
    if (end === undefined) break;
    yield { start, end };
    start = end;
  }
  yield* splitAtSeparators(text, start);
}
