import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, request as forward, type RequestListener, type Server } from 'node:http';
import { connect, createServer as createTcpServer, type AddressInfo, type Server as TcpServer } from 'node:net';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { scratchFolder } from '../processes.js';

/** Takes the machine's own proxy settings away from a program. */
export const NO_PROXIES = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'ALL_PROXY'].flatMap((name) => [
    [name, undefined],
    [name.toLowerCase(), undefined],
  ]),
);

interface Entries {
  clusters?: Record<string, object>;
  users?: Record<string, object>;
  contexts?: Record<string, object>;
  current?: string;
}

export function kubeconfigOf({ clusters = {}, users = {}, contexts = {}, current }: Entries) {
  const listed = (kind: string, entries: object) =>
    Object.entries(entries).map(([name, fields]) => ({ name, [kind]: fields }));
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: listed('cluster', clusters),
    users: listed('user', users),
    contexts: listed('context', contexts),
    'current-context': current,
  };
}

/** A kubeconfig with one context, named `test`. */
export const oneContext = (cluster: object, user: object = {}) =>
  kubeconfigOf({
    clusters: { test: cluster },
    users: { test: user },
    contexts: { test: { cluster: 'test', user: 'test' } },
    current: 'test',
  });

/** Writes the files into a new folder, objects as JSON, and returns the folder. All can be run. */
export function writeFiles(files: Record<string, string | Buffer | object>): string {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content), { mode: 0o700 });
  }
  return folder;
}

/** Listens on loopback until the test ends, and returns the port. */
async function listen(server: Server | TcpServer): Promise<number> {
  server.on('connection', (socket) => {
    socket.on('error', () => {});
    server.once('stop', () => socket.destroy());
  });
  await once(server.setMaxListeners(0).listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().emit('stop'));
  return (server.address() as AddressInfo).port;
}

/** A stand-in for an API server, for faults that a real one will not show on demand. Returns its kubeconfig. */
export async function standInApiServer(answer: RequestListener): Promise<string> {
  const server = `http://127.0.0.1:${await listen(createServer(answer))}`;
  return join(writeFiles({ config: oneContext({ server }) }), 'config');
}

/** An HTTP and a SOCKS5 proxy. Whatever they are asked for, they connect to `port` on loopback, and note the request. */
export async function startProxies(port: number) {
  const asked: string[] = [];
  const join = (client: any) => {
    const backend = connect(port, '127.0.0.1').on('error', () => client.destroy());
    client.on('close', () => backend.destroy());
    client.pipe(backend).pipe(client);
  };
  const note = (target: string, { headers }: any) =>
    asked.push([target, headers['proxy-authorization']].filter(Boolean).join(' '));
  const http = createServer((request, response) => {
    const { host, pathname, search } = new URL(request.url!);
    note(host, request);
    const options = { host: '127.0.0.1', port, path: pathname + search, headers: request.headers };
    request.pipe(forward(options, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers))));
  }).on('connect', (request, client) => {
    note(request.url!, request);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    join(client);
  });
  const socks = createTcpServer((client) =>
    client.once('data', () => {
      client.write(Buffer.from([5, 0]));
      client.once('data', (request) => {
        asked.push(`${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`);
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        join(client);
      });
    }),
  );
  return { asked, http: `127.0.0.1:${await listen(http)}`, socks: `127.0.0.1:${await listen(socks)}` };
}
