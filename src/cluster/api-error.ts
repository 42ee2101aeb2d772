import { UserError } from '../text/errors.js';

/** A call to the API server that failed. */
export class ApiError extends UserError {
  constructor(
    /** The HTTP status, or 0 if there was no answer. */
    readonly status: number,
    message: string,
    /** The Status object that came with it, if any. */
    readonly reply?: unknown,
    /** How long a busy or starting server asked us to wait, with Retry-After. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export class ApiTimeout extends ApiError {
  constructor(failure: string, timeoutMs: number) {
    super(0, `${failure}: no answer within ${timeoutMs / 1000} s`);
  }
}

/** A call that was never sent, because a token, a certificate or a credential plugin failed. A later one may work. */
export class CredentialsError extends ApiError {
  constructor(message: string) {
    super(0, message);
  }
}

/** A kubelet's reply that is not JSON, or is too large to parse safely. */
export class BadKubeletReply extends ApiError {
  constructor(message: string) {
    super(0, message);
  }
}

export const hasStatus = (error: unknown, status: number): error is ApiError =>
  error instanceof ApiError && error.status === status;
