import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect as connectTcp, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { container, GOOD_SPEC, limits, pod, review } from '../test/support/objects.js';
import type { Webhook } from '../test/support/webhook/webhook.js';
import { interleaved, median, type Measure } from './measure.js';
import { startGuard } from './servers.js';

const TIME_CAP_MS = 120_000;
const API_SERVER_IDLE_SECONDS = 90;

const capped = <T>(work: Promise<T>) =>
  Promise.race([work, sleep(TIME_CAP_MS, undefined, { ref: false }).then(() => assert.fail('passed the time cap'))]);

/** Bodies of one length: a plain long string, against what could cost more than its length. */
async function costlyInput(guard: Webhook): Promise<Measure[]> {
  const length = 1_000_000;
  const text = (spec: object) => JSON.stringify(review(pod('p', spec)));
  const limited = (size: string) => text({ containers: [container('app', limits(size))] });
  const plain = text({ containers: [container('app', { args: ['a'.repeat(length)] })] });
  const bodies = {
    'a quantity of a million digits': limited('9'.repeat(length)),
    'a quantity of a million decimals': limited(`0.${'1'.repeat(length)}Gi`),
    'an exponent of 999,999,999': limited('1e999999999').padEnd(length),
    'nesting 500,000 deep': plain.replace(/"a{9,}"/, '['.repeat(length / 2) + ']'.repeat(length / 2)),
    'an image of a million a, under a glob of 1,000 stars': text({
      containers: [{ name: 'app', image: 'a'.repeat(length) }],
    }),
  };
  await guard.changePolicy({
    mode: 'enforce',
    exemptions: [{ reason: 'r', namespaces: ['*'], images: [`${'*a'.repeat(1000)}*b*`] }],
  });
  const timed = (body: string) => async () => {
    const start = performance.now();
    assert.ok([200, 400].includes((await capped(guard.post('validate', body))).status));
    return performance.now() - start;
  };
  const samples = await interleaved(
    21,
    Object.fromEntries(Object.entries({ plain, ...bodies }).map(([name, body]) => [name, timed(body)])),
  );
  return Object.keys(bodies).map((name) => {
    const ratio = median(samples[name]!) / median(samples.plain!);
    return {
      name: `Time for ${name}, against plain text`,
      result: `${ratio.toFixed(1)} times`,
      target: { text: 'at most 3 times', met: ratio <= 3 },
    };
  });
}

async function slowClients({ url, ca }: Webhook): Promise<Measure[]> {
  const port = Number(new URL(url).port);
  const head = 'POST /validate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n';
  const body = JSON.stringify(review(pod('p', GOOD_SPEC)));
  const sending = (text: string) => {
    const socket = connectTls({ host: '127.0.0.1', port, ca }, () => socket.write(text));
    return socket;
  };
  const secondsOpen = async (socket: Socket) => {
    const start = performance.now();
    const closed = new Promise((resolve) =>
      socket
        .on('error', () => {})
        .on('close', resolve)
        .resume(),
    );
    await Promise.race([closed, once(AbortSignal.timeout(150_000), 'abort')]);
    socket.destroy();
    return (performance.now() - start) / 1000;
  };
  const stalled = [
    connectTcp(port, '127.0.0.1'),
    sending(''),
    sending(head),
    sending(`${head}Content-Length: 100\r\n\r\n{`),
  ];
  const served = sending(`${head}Content-Length: ${body.length}\r\n\r\n${body}`);
  const [idle, ...slow] = (await Promise.all([served, ...stalled].map(secondsOpen))) as [number, ...number[]];
  return [
    {
      name: 'A client that stalls before the handshake, headers, their end or the body is cut after',
      result: `${slow.map((seconds) => seconds.toFixed(0)).join(', ')} s`,
      target: { text: 'at most 15 s', met: Math.max(...slow) <= 15 },
    },
    {
      name: 'An idle keep-alive connection is closed after',
      result: `${idle.toFixed(0)} s`,
      target: { text: `${API_SERVER_IDLE_SECONDS} to 130 s`, met: idle > API_SERVER_IDLE_SECONDS && idle <= 130 },
    },
  ];
}

export async function measure(): Promise<Measure[]> {
  const guard = await startGuard();
  const measures = await costlyInput(guard);
  measures.push(...(await slowClients(guard)));
  await guard.stop();
  return measures;
}
