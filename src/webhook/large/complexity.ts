import { HttpError } from '../http/http-error.js';

// The API server's own JSON reader stops at 10,000 levels, and a review wraps the object in a few more.
const DEEPEST_NESTING = 10_100;
// JSON.parse takes memory outside the heap for each key and value, where the heap's limit does not bound it. etcd stores
// 1.5 MiB by default and each takes two bytes or more, so this has room for an object and its old version.
const MOST_VALUES = 2_000_000;

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\,:{}[]');

/** Refuses JSON that would take far more memory to parse than its length suggests. */
export function checkComplexity(body: Buffer): void {
  let depth = 0;
  let values = 0;
  let inString = false;
  for (let index = 0; index < body.length; index++) {
    const byte = body[index];
    if (byte === QUOTE) inString = !inString;
    else if (inString) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA || byte === COLON) values++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
    else if ((byte === OPEN_BRACE || byte === OPEN_BRACKET) && ++depth > DEEPEST_NESTING) {
      throw new HttpError(400, `the body is nested more than ${DEEPEST_NESTING} levels deep`);
    }
  }
  if (values > MOST_VALUES) throw new HttpError(413, `the body holds more than ${MOST_VALUES} JSON keys and values`);
}
