import { messageOf } from '../../text/errors.js';
import { HttpError } from './http-error.js';
import { blankManagedFields } from './managed-fields.js';

export function parseBody(body: Buffer): unknown {
  if (body.length === 0) {
    throw new HttpError(400, 'the body is empty; send an AdmissionReview as JSON');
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
