import { UserError } from '../../text/errors.js';

/** A request that is refused before it can get a verdict. */
export class HttpError extends UserError {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}
