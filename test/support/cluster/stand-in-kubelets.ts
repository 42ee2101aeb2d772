import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, request, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { ControlPlane } from './control-plane.js';

const PROXY_PATH = /^\/api\/v1\/nodes\/([^/]+)\/proxy\/(stats\/summary|configz)$/;
// What the API server decides before it would call a kubelet.
const OWN_VERDICTS = [401, 403, 404];

/** Gives a kubelet's reply to one path: JSON, an HTTP status, or `hang` for none. */
type Kubelet = (path: 'stats/summary' | 'configz') => object | number | 'hang';

/**
 * A front for a real API server, which will not proxy to a kubelet on loopback. Every request goes to the API server, so
 * RBAC is real. Only its refusal to call a node that has an entry in `kubelets` is replaced, by that entry's reply.
 */
export class StandInKubelets {
  readonly kubelets = new Map<string, Kubelet>();
  /** The method and URL of each request. */
  readonly requests: string[] = [];
  private server!: Server;
  private port!: number;

  private constructor(private readonly plane: ControlPlane) {}

  static async start(plane: ControlPlane): Promise<StandInKubelets> {
    const front = new StandInKubelets(plane);
    const tls = { cert: plane.ca, key: readFileSync(plane.file('apiserver.key')) };
    front.server = createServer(tls, (incoming, outgoing) => front.forward(incoming, outgoing)).listen(0, '127.0.0.1');
    await once(front.server, 'listening');
    front.port = (front.server.address() as AddressInfo).port;
    return front;
  }

  kubeconfigFor(user: string): string {
    return this.plane.kubeconfigFor(user, { server: `https://127.0.0.1:${this.port}` });
  }

  /** Creates a Node whose only address is this server's. With no `kubelet`, the API server's failure comes through. */
  async addNode(name: string, recorded: any, kubelet?: Kubelet) {
    const status = {
      ...recorded.status,
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: this.port } },
    };
    await this.plane.apiOk('POST', '/api/v1/nodes', {
      metadata: { name, labels: { name } },
      spec: recorded.spec,
      status,
    });
    if (kubelet) this.kubelets.set(name, kubelet);
  }

  async stop() {
    this.server.closeAllConnections();
    await once(this.server.close(), 'close');
  }

  private forward(incoming: IncomingMessage, outgoing: ServerResponse) {
    const { method, url = '', headers } = incoming;
    this.requests.push(`${method} ${url}`);
    const [, node, path] = PROXY_PATH.exec(url) ?? [];
    const upstream = request(this.plane.url + url, { method, headers, ca: this.plane.ca }, (reply) => {
      const kubelet = OWN_VERDICTS.includes(reply.statusCode!) ? undefined : this.kubelets.get(node);
      if (!kubelet) return reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers));
      reply.resume();
      const answer = kubelet(path as Parameters<Kubelet>[0]);
      if (typeof answer === 'number') outgoing.writeHead(answer).end();
      else if (answer !== 'hang') outgoing.end(JSON.stringify(answer));
    });
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
  }
}
