import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { writeCertificates } from '../../../scripts/local-certificates.js';
import { Connection } from '../../../src/cluster/connection.js';
import { KubeletClient } from '../../../src/cluster/kubelet-client.js';
import { oneContext, writeFiles } from '../../support/cluster/kubeconfig.js';
import { scratchFolder } from '../../support/processes.js';
import { truth } from '../../support/truth.js';

const RECORDED = truth('stats-summary.json');
const summaryWith = (entry: string, count: number) => `{"node":{},"pods":[${`${entry},`.repeat(count)}${entry}]}`;

describe.each(['direct', 'proxy'] as const)('a kubelet that is read by %s access', (via) => {
  /** One server stands in for both the kubelet and the API server's proxy, which passes a reply on as it is. */
  async function read(answer: (response: ServerResponse) => void) {
    const { cert, key, caFile } = await writeCertificates(scratchFolder());
    const server = createServer({ cert, key }, (_, response) => answer(response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const { port } = server.address() as AddressInfo;
    const config = oneContext({ server: `https://127.0.0.1:${port}`, 'certificate-authority': caFile });
    const connection = new Connection({ from: 'file', path: join(writeFiles({ config }), 'config') });
    const client = new KubeletClient(connection, { via, ca: undefined, insecure: false }, 60_000);
    const summary = await client.summary({ name: 'a', addresses: ['127.0.0.1'], port });
    return { summary, connection };
  }

  test.each([
    ['27 MiB of empty entries', summaryWith('{}', 9 << 20), 'larger than 16 MiB'],
    ['3 MiB of empty entries', summaryWith('{}', 1 << 20), 'more than 50000 JSON objects'],
    ['millions of numbers', summaryWith('0', 4 << 20), 'more than 500000 keys and values'],
    ['deep nesting', '['.repeat(1 << 20), 'more than 50000 JSON objects'],
    ['no JSON', '<html>', 'not valid JSON'],
  ])('is refused for a reply with %s, gzipped or not', async (_, body, reason) => {
    const refusal = { reason: 'bad-reply', message: expect.stringContaining(reason) };
    await expect(read((response) => response.end(body))).rejects.toMatchObject(refusal);
    const gzipped = read((response) => response.setHeader('content-encoding', 'gzip').end(gzipSync(body)));
    await expect(gzipped).rejects.toMatchObject(refusal);
  });

  test('is not read to the end of an error that never ends', async () => {
    const failure = read((response) => response.writeHead(500).write(Buffer.alloc(1 << 20, 'x')));
    await expect(failure).rejects.toMatchObject({ reason: 'bad-reply', message: 'HTTP 500' });
  });

  test('may run a thousand pods, and its clock is not taken for that of the API server', async () => {
    const pods = Array.from({ length: 1000 }, (_, uid) => ({ ...RECORDED.pods[uid % 6], podRef: { uid: `${uid}` } }));
    const { summary, connection } = await read((response) =>
      response.end(JSON.stringify({ ...RECORDED, pods }, null, 1)),
    );
    expect(summary.pods.size).toBe(1000);
    expect(connection.serverTime()).toBeUndefined();
  });
});
