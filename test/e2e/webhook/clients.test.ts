import { connect as connectTcp, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { container, GOOD_SPEC, limits, pod, review } from '../../support/objects.js';
import { Webhook } from '../../support/webhook/webhook.js';

const API_SERVER_IDLE_SECONDS = 90;
const MILLION = 1_000_000;

let webhook: Webhook;
beforeAll(async () => {
  const exemptions = [{ reason: 'r', namespaces: ['*'], images: [`${'*a'.repeat(1000)}*b*`] }];
  webhook = await Webhook.start({ policy: { mode: 'enforce', exemptions } });
});
afterAll(() => webhook.stop());

it('a client that stalls before the handshake, the headers, their end or the body is cut off', async () => {
  const [host, port] = ['127.0.0.1', Number(new URL(webhook.url).port)];
  const head = 'POST /validate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n';
  const sending = (text: string): Socket => {
    const socket = connectTls({ host, port, ca: webhook.ca }, () => socket.write(text));
    return socket;
  };
  const stalled = [connectTcp(port, host), sending(''), sending(head), sending(`${head}Content-Length: 100\r\n\r\n{`)];
  for (const socket of stalled) socket.on('error', () => {}).resume();
  await expect.poll(() => stalled.filter(({ closed }) => !closed).length, { timeout: 90_000 }).toBe(0);
});

it('an idle connection is kept for longer than the API server keeps it', async () => {
  const { headers } = await webhook.post('validate', review(pod('p', GOOD_SPEC)), { connection: 'keep-alive' });
  expect(Number(/timeout=(\d+)/.exec(String(headers['keep-alive']))?.[1])).toBeGreaterThan(API_SERVER_IDLE_SECONDS);
});

it.each([
  ['a quantity of a million digits', container('app', limits('9'.repeat(MILLION)))],
  ['a quantity of a million decimals', container('app', limits(`0.${'1'.repeat(MILLION)}Gi`))],
  ['an exponent of 999,999,999', container('app', limits('1e999999999'))],
  ['an image of a million letters, under a glob of 1,000 stars', { name: 'app', image: 'a'.repeat(MILLION) }],
])('%s gets a verdict', async (_, app) => {
  const { status } = await webhook.post('validate?timeout=30s', review(pod('p', { containers: [app] })));
  expect(status).toBe(200);
});
