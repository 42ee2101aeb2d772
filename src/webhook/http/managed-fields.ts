const START = Buffer.from('"managedFields":[');
const END = Buffer.from(']},"spec":');
const [OPEN_BRACKET = 0, CLOSE_BRACKET = 0, SPACE = 0] = Buffer.from('[] ');
// The object's and the old object's.
const MOST_LISTS = 2;

/**
 * Overwrites the entries of `metadata.managedFields` with spaces. We never read them, and they take half the time to parse.
 * Neither marker can lie inside a string of valid JSON, so with no bracket between them they are the two ends of one list.
 */
export function blankManagedFields(body: Buffer): void {
  let from = 0;
  for (let lists = 0; lists < MOST_LISTS; lists++) {
    const marker = body.indexOf(START, from);
    if (marker < 0) return;
    const first = marker + START.length;
    const end = body.indexOf(CLOSE_BRACKET, first);
    if (end < 0 || body.lastIndexOf(OPEN_BRACKET, end) >= first) return;
    if (END.some((byte, offset) => body[end + offset] !== byte)) return;
    body.fill(SPACE, first, end);
    from = end;
  }
}
