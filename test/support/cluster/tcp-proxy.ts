import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** Forwards loopback connections to its backends in turn, as a Service does. */
export class TcpProxy {
  /** The ports that get new connections. Those already open stay where they are. */
  backends: number[] = [];
  port!: number;
  private turn = 0;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((client) => this.forward(client));

  static async start(...backends: number[]): Promise<TcpProxy> {
    const proxy = new TcpProxy();
    proxy.backends = backends;
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    proxy.port = (proxy.server.address() as AddressInfo).port;
    return proxy;
  }

  private forward(client: Socket) {
    const port = this.backends[this.turn++ % this.backends.length];
    if (port === undefined) return void client.resetAndDestroy();
    const backend = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [client, backend],
      [backend, client],
    ] as const) {
      this.sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on('error', () => to.destroy()).on('close', () => this.sockets.delete(from));
    }
  }

  /** The open connections stay open and carry nothing more, as when a NAT forgets them. New ones work. */
  silence() {
    for (const socket of this.sockets) socket.unpipe().resume();
  }

  disconnect() {
    for (const socket of this.sockets) socket.destroy();
  }

  async stop() {
    this.disconnect();
    await once(this.server.close(), 'close');
  }
}
