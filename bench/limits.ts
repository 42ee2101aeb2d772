import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect as connectTcp, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { BAD_SPEC, container, GOOD_SPEC, limits, pod, review } from '../test/support/objects.js';
import type { Webhook } from '../test/support/webhook.js';
import { applyLoad, requestFile } from './load.js';
import { interleaved, median, type Measure } from './measure.js';
import { CHART_MEMORY_MIB, memoryMiB, startGuard } from './servers.js';

const LARGEST = 20 << 20;
const TIME_CAP_MS = 120_000;
const FLOOD_SECONDS = 11;
const API_SERVER_IDLE_SECONDS = 90;

/** A pod in which `"@"` is replaced by as many entries as fit in 20 MiB. */
function dense(spec: object, entry: (index: string) => string, [open, close] = '[]'): Buffer {
  const [before, after] = JSON.stringify(review(pod('dense', spec))).split('"@"') as [string, string];
  const entries: string[] = [];
  for (let room = LARGEST - before.length - after.length - 200; room > 0;) {
    room -= entries[entries.push(entry(entries.length.toString(36))) - 1]!.length + 1;
  }
  return Buffer.from(before + open + entries.join() + close + after);
}

const withField = (field: string) => ({ containers: [container('app', { [field]: '@' })] });

const DENSE_BODIES: Record<string, () => Buffer> = {
  'env entries': () => dense(withField('env'), (index) => `{"name":"E${index}","value":"1"}`),
  'containers with no request': () =>
    dense({ containers: '@' }, (index) =>
      JSON.stringify(container(`c${index}`, { resources: {}, terminationMessagePath: '/dev/termination-log' })),
    ),
  'distinct keys': () => dense({ ...BAD_SPEC, nodeSelector: '@' }, (index) => `"k${index}":""`, '{}'),
  'empty objects': () => dense(withField('ports'), () => '{}'),
};

const capped = <T>(work: Promise<T>) =>
  Promise.race([work, sleep(TIME_CAP_MS, undefined, { ref: false }).then(() => assert.fail('passed the time cap'))]);

/** Fifty at once, three times over, beside a client that sends small reviews. */
async function flood(name: string, body: Buffer): Promise<Measure> {
  const guard = await startGuard();
  const statuses: number[] = [];
  const smallReview = requestFile([['/validate', review(pod('small', GOOD_SPEC))]]);
  let slowest = 0;
  for (const route of ['validate', 'mutate', 'validate'] as const) {
    const smallOnes = applyLoad(guard.url, smallReview, FLOOD_SECONDS, 1);
    await sleep(500);
    const replies = await capped(Promise.all(Array.from({ length: 50 }, () => guard.post(route, body))));
    const { errors, slowestMs } = await smallOnes;
    assert.equal(errors, 0);
    slowest = Math.max(slowest, slowestMs);
    for (const { status, headers, body: reply } of replies) {
      assert.ok(
        status === 200 ? reply.response.allowed === (route === 'mutate') : status === 429 && headers['retry-after'],
      );
      statuses.push(status);
    }
  }
  const peak = memoryMiB(guard, 'VmHWM');
  await guard.stop();
  const verdicts = statuses.filter((status) => status === 200).length;
  return {
    name: `Fifty 20 MiB bodies at once: ${name}`,
    result: `${peak.toFixed(0)} MiB, ${verdicts} verdicts; the slowest small request took ${(slowest / 1000).toFixed(1)} s`,
    target: { text: `under ${CHART_MEMORY_MIB} MiB`, met: peak < CHART_MEMORY_MIB && verdicts >= 2 },
  };
}

/** Bodies of one length: a plain long string, against what could cost more than its length. */
async function costlyInput(guard: Webhook): Promise<Measure[]> {
  const length = 1_000_000;
  const text = (spec: object) => JSON.stringify(review(pod('p', spec)));
  const figure = (size: string) => text({ containers: [container('app', limits(size))] });
  const plain = text({ containers: [container('app', { args: ['a'.repeat(length)] })] });
  const bodies = {
    'a quantity of a million digits': figure('9'.repeat(length)),
    'a quantity of a million decimals': figure(`0.${'1'.repeat(length)}Gi`),
    'an exponent of 999,999,999': figure('1e999999999').padEnd(length),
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
  const slow = slowClients(guard);
  for (const [name, body] of Object.entries(DENSE_BODIES)) measures.push(await flood(name, body()));
  measures.push(...(await slow));
  await guard.stop();
  return measures;
}
