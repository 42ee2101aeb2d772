import { messageOf } from '../../text/errors.js';
import { HttpError } from './http-error.js';
import { blankManagedFields } from './managed-fields.js';

// The API server's own JSON reader stops at 10,000 levels, and a review wraps the object in a few more.
const DEEPEST_NESTING = 10_100;
// Nesting takes fifty times its length in memory, which only matters in a body this long.
const SHORTEST_SCANNED = 128 * 1024;

const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\{}[]');

function isTooDeep(body: Buffer): boolean {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < body.length; index++) {
    const byte = body[index];
    if (byte === QUOTE) inString = !inString;
    else if (inString) index += byte === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) depth--;
    else if ((byte === OPEN_BRACE || byte === OPEN_BRACKET) && ++depth > DEEPEST_NESTING) return true;
  }
  return false;
}

export function parseBody(body: Buffer | undefined): unknown {
  if (body === undefined || body.length === 0) {
    throw new HttpError(400, 'the body is empty; send an AdmissionReview as JSON');
  }
  if (body.length >= SHORTEST_SCANNED && isTooDeep(body)) {
    throw new HttpError(400, `the body is nested more than ${DEEPEST_NESTING} levels deep`);
  }
  blankManagedFields(body);
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    // The parser's own message may quote the body, which can hold a pod's env.
    const position = /at position \d+/.exec(messageOf(error))?.[0];
    throw new HttpError(400, `the body is not valid JSON${position === undefined ? '' : ` (${position})`}`);
  }
}
