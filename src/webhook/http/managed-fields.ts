const START = Buffer.from('"managedFields":[');
const END = Buffer.from(']},"spec":');
const [OPEN_BRACKET = 0, CLOSE_BRACKET = 0, SPACE = 0] = Buffer.from('[] ');
// The object's and the old object's.
const MOST_LISTS = 2;

/**
 * Cuts out the entries of `metadata.managedFields`, in place. We never read them, and they take half the time to parse.
 * Neither marker can lie inside a string of valid JSON, so with no bracket between them they are the two ends of one list.
 */
export function withoutManagedFields(body: Buffer): Buffer {
  let [start, from] = [0, 0];
  for (let lists = 0; lists < MOST_LISTS; lists++) {
    const marker = body.indexOf(START, from);
    if (marker < 0) break;
    const first = marker + START.length;
    const end = body.indexOf(CLOSE_BRACKET, first);
    if (end < 0 || body.lastIndexOf(OPEN_BRACKET, end) >= first) break;
    if (END.some((byte, offset) => body[end + offset] !== byte)) break;
    body.copyWithin(start + end - first, start, first);
    start += end - first;
    from = end;
  }
  // The whole body stays valid, since it may yet be sent to the child process.
  return body.fill(SPACE, 0, start).subarray(start);
}
