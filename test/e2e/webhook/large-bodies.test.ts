import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BAD_SPEC, container, deployment, GOOD_SPEC, pod, review } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { Webhook } from '../../support/webhook/webhook.js';

const MEBIBYTE = 1 << 20;
const POLICY = { mode: 'enforce', defaults: { enabled: true } };
// The longest that an API server can ask for, so that a busy machine fails no test.
const PATIENT = 'validate?timeout=30s';

let webhook: Webhook;
const responseTo = async (route, body) =>
  (await webhook.post(`${route as 'validate'}?timeout=30s`, body)).body.response;
const padded = (bytes: number, namespace = 'team') =>
  JSON.stringify(review(pod('p', BAD_SPEC), { namespace })).padEnd(bytes);
const countOf = (result: string) => webhook.metric(`ephemeral_guard_large_requests_total{result="${result}"}`);

beforeAll(async () => {
  webhook = await Webhook.start({ policy: POLICY, flags: ['--shutdown-delay=0'] });
});
afterAll(() => webhook.stop());

describe('a large body', () => {
  it.each(['validate', 'mutate'])('gets the answer on /%s that it would get if it were small', async (route) => {
    for (const object of [pod('p', BAD_SPEC), deployment('d', BAD_SPEC), pod('p', GOOD_SPEC)]) {
      const sent = JSON.stringify(review(object));
      const small = await responseTo(route, sent);
      for (const bytes of [50_000, 200_000]) expect(await responseTo(route, sent.padEnd(bytes))).toEqual(small);
      const chunked = await webhook.post(route as 'validate', sent, { 'transfer-encoding': 'chunked' });
      expect(chunked.body.response).toEqual(small);
    }
  });

  it.each([
    ['a length', { 'content-length': 200_000 }],
    ['no length', {}],
  ])('with %s holds up nobody while its first bytes arrive in pieces', async (_, length) => {
    const body = padded(200_000);
    const headers = { 'content-type': 'application/json', ...length };
    const sending = request(`${webhook.url}/${PATIENT}`, { method: 'POST', ca: webhook.ca, headers, agent: false });
    for (let sent = 0; sent < 3000; sent += 500) {
      await new Promise((written) => sending.write(body.slice(sent, sent + 500), written));
      expect((await responseTo('validate', padded(0, 'other'))).allowed).toBe(false);
    }
    const [reply] = await once(sending.end(body.slice(3000)), 'response');
    expect(JSON.parse(await text(reply)).response.allowed).toBe(false);
  });

  it('is checked by the policy of the moment, and counted like any other', async () => {
    const findings = () =>
      webhook.metric('ephemeral_guard_findings_total{rule="ephemeral-storage-request",severity="error",mode="warn"');
    await webhook.changePolicy({ mode: 'warn' });
    expect((await responseTo('validate', padded(200_000))).allowed).toBe(true);
    expect(await findings()).toBe(1);
    await webhook.changePolicy(POLICY);
    expect((await responseTo('validate', padded(200_000))).allowed).toBe(false);
  });

  it('is one with many containers too, however short', async () => {
    const before = await countOf('decided');
    // The server has cut managedFields out by the time that it counts the containers.
    const metadata = { name: 'p', managedFields: [{ manager: 'kubectl' }] };
    const sent = review({ apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: Array(2000).fill({}) } });
    expect((await responseTo('validate', sent)).status.message).toContain('(and 1999 more errors)\n');
    expect(await countOf('decided')).toBe(before + 1);
  });

  it('gives a verdict up to 20 MiB, and a 413 beyond', async () => {
    expect((await responseTo('validate', padded(20 * MEBIBYTE))).allowed).toBe(false);
    expect(await webhook.post(PATIENT, padded(20 * MEBIBYTE + 1))).toMatchObject({
      status: 413,
      text: 'the body is larger than 20 MiB\n',
    });
  });

  it.each([
    [413, '/validate', 'application/json'],
    [415, '/validate', 'text/plain'],
    [404, '/other', 'text/plain'],
  ])('a %i reaches a client that sends all before it reads, and ends the connection', async (status, path, type) => {
    const body = padded((status === 413 ? 21 : 19) * MEBIBYTE);
    const socket = connect({ host: '127.0.0.1', port: Number(new URL(webhook.url).port), ca: webhook.ca });
    const head = `POST ${path} HTTP/1.1\r\nHost: a\r\nContent-Type: ${type}\r\nContent-Length: ${body.length}\r\n\r\n`;
    if (!socket.write(head + body)) await once(socket, 'drain');
    expect(await text(socket)).toMatch(new RegExp(`^HTTP/1.1 ${status} .*connection: close\r\n`, 'is'));
  });

  it('takes nesting as deep as the API server does, and brackets in text, but no deeper', async () => {
    const nested = (depth: number) =>
      padded(200_000).replace(
        '"spec":',
        `"a":"\\"${'['.repeat(20_000)}","b":${'['.repeat(depth)}${']'.repeat(depth)},"spec":`,
      );
    expect((await responseTo('validate', nested(10_000))).allowed).toBe(false);
    expect(await webhook.post(PATIENT, nested(20_000))).toMatchObject({
      status: 400,
      text: expect.stringContaining('nested'),
    });
  });

  it('denies a pod with too many entries to check, where it could have slipped through', async () => {
    const sent = review(pod('p', { ...GOOD_SPEC, tolerations: Array(200_000).fill({}) }));
    expect((await responseTo('validate', sent)).status.message).toContain('too many to check');
  });

  it.each(
    [
      ['has no length and passes the limit', padded(21 * MEBIBYTE), 413, 'larger than 20 MiB'],
      ['has no length and no content', '', 400, 'the body is empty'],
      ['is not JSON', '{"a":'.padEnd(200_000), 400, 'not valid JSON'],
      ['has millions of values', `[${'0,'.repeat(2_000_001)}0]`, 413, 'more than 2000000 JSON keys and values'],
    ].map(([name, ...rest]) => ({ name, rest })),
  )('is refused if it $name', async ({ rest: [body, status, reason] }) => {
    const reply = await webhook.post(PATIENT, body, { 'transfer-encoding': 'chunked' });
    expect(reply).toMatchObject({ status, text: expect.stringContaining(reason as string) });
    expect((await responseTo('validate', padded(200_000))).allowed).toBe(false);
  });
});

describe('the queue', () => {
  it('gives up at the timeout that the caller sent, and says why', async () => {
    const stalled = await webhook.stallLargeBody('slow', '?timeout=1s');
    const [response] = await once(stalled, 'response');
    expect(response.statusCode).toBe(500);
    expect(String((await once(response, 'data'))[0])).toContain('was not checked within 0.8 s');
    stalled.destroy();
    expect(await countOf('timed_out')).toBe(1);
  });

  it("refuses one namespace's excess, and lets another go ahead of all that it has waiting", async () => {
    const stalled = await Promise.all(Array.from({ length: 66 }, () => webhook.stallLargeBody('greedy')));
    const [response] = await Promise.race(stalled.map((each) => once(each, 'response')));
    expect(response).toMatchObject({ statusCode: 429, headers: { 'retry-after': '1', connection: 'close' } });
    expect((await webhook.post('validate', padded(10_000, 'greedy'))).status).toBe(200);
    expect(await countOf('preempted')).toBe(0);

    expect((await responseTo('validate', padded(5 * MEBIBYTE, 'modest'))).allowed).toBe(false);
    expect(await countOf('preempted')).toBe(1);

    for (const each of stalled) each.destroy();
    await eventually(async () => expect(await countOf('abandoned')).toBe(64));
    expect((await responseTo('validate', padded(200_000, 'greedy'))).allowed).toBe(false);
  });
});

describe.skipIf(!existsSync('/proc/self/task'))('the child process', () => {
  /** A stopped child stands for one that computes for ever. The body is short enough to wait in its channel. */
  async function frozenRequest(query: string) {
    await responseTo('validate', padded(200_000));
    const [child] = webhook.children as [number];
    process.kill(child, 'SIGSTOP');
    const headers = { 'content-type': 'application/json' };
    const sent = request(`${webhook.url}/validate${query}`, { method: 'POST', ca: webhook.ca, headers, agent: false });
    const body = JSON.stringify(review(pod('p', { containers: Array(600).fill({}) })));
    await once(sent.on('error', () => {}).end(body), 'finish');
    // The server answers small requests meanwhile.
    expect((await webhook.post('validate', padded(0))).status).toBe(200);
    return { child, sent };
  }

  async function expectReplaced(child: number) {
    await eventually(() => !webhook.children.includes(child));
    expect((await responseTo('validate', padded(200_000))).allowed).toBe(false);
  }

  it('is killed at the deadline', async () => {
    const { child } = await frozenRequest('?timeout=2s');
    await expectReplaced(child);
  });

  it('is killed when its caller hangs up', async () => {
    const before = await countOf('abandoned');
    const { child, sent } = await frozenRequest('?timeout=30s');
    sent.destroy();
    await expectReplaced(child);
    expect(await countOf('abandoned')).toBe(before + 1);
  });

  it('costs only its own request when it dies', async () => {
    const { child, sent } = await frozenRequest('?timeout=30s');
    const waiting = responseTo('validate', padded(200_000));
    process.kill(child, 'SIGKILL');
    const [response] = await once(sent, 'response');
    expect([response.statusCode, await text(response)]).toEqual([500, expect.stringContaining('ended (SIGKILL)')]);
    expect((await waiting).allowed).toBe(false);
  });

  it('runs out of heap alone, and keeps its memory out of a core dump', async () => {
    expect(readFileSync(`/proc/${webhook.children[0]}/coredump_filter`, 'utf8')).toBe('00000000\n');
    const keys = Array.from({ length: 950_000 }, (_, index) => `{"${index.toString(36)}_":{}}`);
    const body = JSON.stringify(review(pod('p', { containers: [container('app', { ports: '@' })] })));
    const reply = await webhook.post(PATIENT, body.replace('"@"', `[${keys.join()}]`));
    expect(reply).toMatchObject({ status: 500, text: expect.stringContaining('out of memory') });
    expect((await responseTo('validate', padded(200_000))).allowed).toBe(false);
  });

  it('is not started for ordinary pods, and does not outlive the server', async () => {
    const fresh = await Webhook.start();
    await fresh.post('validate', padded(100_000));
    expect(fresh.children).toEqual([]);
    await fresh.post(PATIENT, padded(200_000));
    const [child] = fresh.children;
    expect(child).toBeDefined();
    await fresh.stop();
    await eventually(() => !existsSync(`/proc/${child}/exe`));
  });
});
