import type { AddressInfo } from 'node:net';
import Fastify from 'fastify';
import type { Registry } from 'prom-client';

export interface Readiness {
  readonly ready: boolean;
  /** One line for each thing that readiness depends on. */
  readonly details: readonly string[];
}

const SLOW_CLIENT_MS = 10_000;

/** /healthz, /readyz and /metrics, over plain HTTP and on a port of their own, so that they need no certificate. */
export class StatusServer {
  private readonly app = Fastify({
    requestTimeout: SLOW_CLIENT_MS,
    connectionTimeout: SLOW_CLIENT_MS,
    forceCloseConnections: true,
  });

  constructor(registry: Registry, readiness: () => Readiness) {
    this.app.get('/healthz', () => 'ok\n');
    this.app.get('/readyz', (_, reply) => {
      const { ready, details } = readiness();
      return reply.code(ready ? 200 : 503).send(`${[ready ? 'ok' : 'not ready', ...details].join('\n')}\n`);
    });
    this.app.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  }

  async listen(host: string, port: number): Promise<number> {
    await this.app.listen({ host, port });
    return (this.app.server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    await this.app.close();
  }
}
