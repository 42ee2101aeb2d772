import { UserError } from '../text/errors.js';

/** A call to the API server that failed. */
export class ApiError extends UserError {
  constructor(
    /** The HTTP status, or 0 if there was no answer. */
    readonly status: number,
    message: string,
    /** The Status object that came with it, if any. */
    readonly reply?: unknown,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;
