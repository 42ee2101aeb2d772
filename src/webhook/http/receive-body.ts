import type { IncomingMessage } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { Server } from 'node:https';
import { LARGEST_BODY, LARGEST_SMALL_BODY, tooLarge } from './body-limits.js';

/** The bytes of a small body. A large one is still unread. */
export type Body = Buffer | 'large';

function receiveBody(request: IncomingMessage, done: (error: Error | null, body?: Body) => void): void {
  // The API server always gives the length. A body without one may turn out to be of any size.
  const { 'content-length': length = '0', 'transfer-encoding': chunked } = request.headers;
  if (Number(length) > LARGEST_BODY) done(tooLarge());
  else if (Number(length) > LARGEST_SMALL_BODY || chunked !== undefined) done(null, 'large');
  else {
    const chunks: Buffer[] = [];
    request
      .on('data', (chunk: Buffer) => chunks.push(chunk))
      .on('end', () => done(null, chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
  }
}

/** Fastify's own parser would read every body whole, and refuses the `__proto__` keys that a valid pod may hold. */
export function useRawBodies(app: FastifyInstance<Server>): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', (_, request, done) => receiveBody(request, done));
}
