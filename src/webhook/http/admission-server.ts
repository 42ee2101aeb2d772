import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { SecureContextOptions } from 'node:tls';
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { messageOf, UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import type { AdmissionLog } from '../admission-log.js';
import type { AdmissionContext } from '../admission/context.js';
import { serializeDecision } from '../admission/decision.js';
import { mutate } from '../admission/mutate.js';
import { BadReview, readReview } from '../admission/review.js';
import { validate } from '../admission/validate.js';
import type { Metrics, Route } from '../metrics.js';
import { BodyGate, LARGEST_BODY, tooLarge } from './body-gate.js';
import { HttpError } from './http-error.js';
import { nextTurn } from './next-turn.js';
import { parseBody } from './parse-body.js';
import { sendError } from './send-error.js';

interface AdmissionServerOptions {
  /** Asked for on every request, since the policy can be reloaded. */
  readonly context: () => AdmissionContext;
  readonly metrics: Metrics;
  readonly log: AdmissionLog;
  readonly requireClientCertificate: boolean;
}

type Request = FastifyRequest<{ Body: Buffer | undefined }, Server>;
type Reply = FastifyReply<{ Body: Buffer | undefined }, Server>;

const DECIDERS = { validate, mutate } as const;

// The API server drops idle connections after 90 s, and does not retry a request that our closing first would cut.
const KEEP_ALIVE_MS = 120_000;
// The API server gives up on us after 3 s, so a client this slow is not one that matters.
const SLOW_CLIENT_MS = 10_000;
const MOST_CONNECTIONS = 2048;

function asHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof BadReview) return new HttpError(400, error.message);
  if (error instanceof UserError) return new HttpError(500, `cannot judge the request: ${error.message}`);
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  if (status === 413) return tooLarge();
  if (status === 415) return new HttpError(415, 'the Content-Type must be application/json');
  if (status >= 400 && status < 500) return new HttpError(status, printable(messageOf(error)));
  return new HttpError(500, 'ephemeral-guard has a bug; its log has the details');
}

/** POST /validate and POST /mutate, over HTTPS. */
export class AdmissionServer {
  private readonly app: FastifyInstance<Server>;
  private draining = false;

  constructor(private readonly options: AdmissionServerOptions) {
    this.app = Fastify({
      https: {
        requestCert: options.requireClientCertificate,
        handshakeTimeout: SLOW_CLIENT_MS,
        headersTimeout: SLOW_CLIENT_MS,
        connectionsCheckingInterval: 1000,
      },
      bodyLimit: LARGEST_BODY,
      keepAliveTimeout: KEEP_ALIVE_MS,
      requestTimeout: SLOW_CLIENT_MS,
      // Also ends a client that never reads its reply.
      connectionTimeout: KEEP_ALIVE_MS,
      // A 503 would fail the call, where we can just as well answer it.
      return503OnClosing: false,
    });
    this.app.server.maxConnections = MOST_CONNECTIONS;

    // The route parses the body itself: fastify's parser refuses the `__proto__` keys that a valid pod may hold.
    this.app.removeAllContentTypeParsers();
    this.app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
    const gate = new BodyGate();
    for (const route of ['validate', 'mutate'] as const) {
      this.app.post<{ Body: Buffer | undefined }>(
        `/${route}`,
        { onRequest: (request, reply, done) => done(gate.refusal(request.raw, reply.raw)) },
        (request, reply) => this.answer(route, request, reply),
      );
    }
    this.app.setNotFoundHandler(() => {
      throw new HttpError(404, 'POST an AdmissionReview to /validate or /mutate');
    });
    this.app.setErrorHandler((error, request, reply) => {
      const refusal = asHttpError(error);
      options.metrics.failed(refusal.statusCode);
      options.log.failed(refusal.statusCode, error);
      sendError(request.raw, reply.hijack().raw, refusal, this.draining);
    });
  }

  /** New connections use it at once; open ones keep theirs. */
  useTls(tls: SecureContextOptions): void {
    this.app.server.setSecureContext(tls);
  }

  async listen(host: string, port: number): Promise<number> {
    await this.app.listen({ host, port });
    return (this.app.server.address() as AddressInfo).port;
  }

  /** Keeps answering, but has each client hang up afterwards, so that its next connection goes to another replica. */
  startDraining(): void {
    this.draining = true;
  }

  /** Stops listening and waits for the requests in flight, though not for a client that stalls. */
  async close(): Promise<void> {
    this.startDraining();
    const cutOff = setTimeout(() => this.app.server.closeAllConnections(), SLOW_CLIENT_MS);
    await this.app.close();
    clearTimeout(cutOff);
  }

  private async answer(route: Route, http: Request, reply: Reply): Promise<string> {
    const start = performance.now();
    await nextTurn();
    const request = readReview(parseBody(http.body));
    const decision = await DECIDERS[route](request, this.options.context());
    const body = serializeDecision(request.uid, decision);
    this.options.metrics.decided(route, request, decision, (performance.now() - start) / 1000);
    this.options.log.decided(request, decision);
    if (this.draining) reply.header('connection', 'close');
    reply.type('application/json; charset=utf-8');
    return body;
  }
}
