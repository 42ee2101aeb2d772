const START = Buffer.from('"managedFields":[');
const END = Buffer.from(']},"spec":');
const [OPEN_BRACKET = 0, CLOSE_BRACKET = 0, SPACE = 0] = Buffer.from('[] ');

/**
 * Cuts out the entries of each `metadata.managedFields`, in place. We never read them, and they take half the time to parse.
 * Neither marker can lie inside a string of valid JSON, so with no bracket between them they are the two ends of one list.
 */
export function withoutManagedFields(json: Buffer): Buffer {
  let length = 0;
  let unmoved = 0;
  for (let marker = json.indexOf(START); marker >= 0;) {
    const first = marker + START.length;
    const end = json.indexOf(CLOSE_BRACKET, first);
    if (end < 0) break;
    if (json.lastIndexOf(OPEN_BRACKET, end) < first && END.every((byte, offset) => json[end + offset] === byte)) {
      json.copyWithin(length, unmoved, first);
      length += first - unmoved;
      unmoved = end;
    }
    marker = json.indexOf(START, end);
  }
  json.copyWithin(length, unmoved);
  length += json.length - unmoved;
  // The whole buffer stays valid JSON, for a caller that passes it on.
  return json.fill(SPACE, length).subarray(0, length);
}
