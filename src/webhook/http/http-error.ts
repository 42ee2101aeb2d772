import { messageOf, UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import { BadReview } from '../admission/review.js';

/** A request that is refused before it can get a verdict. */
export class HttpError extends UserError {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

export function asHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof BadReview) return new HttpError(400, error.message);
  if (error instanceof UserError) return new HttpError(500, `cannot check the request: ${error.message}`);
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  if (status === 415) return new HttpError(415, 'the Content-Type must be application/json');
  if (status >= 400 && status < 500) return new HttpError(status, printable(messageOf(error)));
  return new HttpError(500, 'ephemeral-guard has a bug; its log has the details');
}
