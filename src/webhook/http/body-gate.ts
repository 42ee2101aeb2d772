import type { IncomingMessage, ServerResponse } from 'node:http';
import { collectGarbage } from './collect-garbage.js';
import { HttpError } from './http-error.js';

const MEBIBYTE = 1024 * 1024;

/** A client may send 3 MiB, and the API server spells each `<` in it as six bytes. */
export const LARGEST_BODY = 20 * MEBIBYTE;
// Ordinary reviews are far below this, and are never made to wait.
const SMALL_BODY = 128 * 1024;
// Parsing takes many times a body's size, so there is room for one of the largest and a few middling ones.
const LARGE_BYTES_IN_FLIGHT = 24 * MEBIBYTE;
const LARGE_BYTES_PER_COLLECTION = 16 * MEBIBYTE;

export const tooLarge = (): HttpError => new HttpError(413, `the body is larger than ${LARGEST_BODY / MEBIBYTE} MiB`);

/** Decides from the headers whether there is memory for a body, before any of it is read. */
export class BodyGate {
  private inFlight = 0;
  private uncollected = 0;

  refusal(request: IncomingMessage, response: ServerResponse): HttpError | undefined {
    const { 'content-length': length = 0, 'transfer-encoding': chunked } = request.headers;
    // The API server always gives the length. A body without one may turn out to be of any size.
    const bytes = chunked === undefined ? Number(length) : LARGEST_BODY;
    if (bytes <= SMALL_BODY) return undefined;
    if (bytes > LARGEST_BODY) return tooLarge();
    if (this.inFlight + bytes > LARGE_BYTES_IN_FLIGHT) {
      return new HttpError(429, 'too many large requests are in flight; retry in a second');
    }
    this.inFlight += bytes;
    response.once('close', () => setImmediate(() => this.release(bytes, request.complete)));
    return undefined;
  }

  private release(bytes: number, wasRead: boolean): void {
    this.inFlight -= bytes;
    if (wasRead) this.uncollected += bytes;
    if (this.uncollected < LARGE_BYTES_PER_COLLECTION) return;
    this.uncollected = 0;
    collectGarbage();
  }
}
