import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { expect, it, onTestFinished } from 'vitest';
import { Slots } from '../../../src/cluster/slots.js';
import { Policy } from '../../../src/policy/policy.js';
import { CLI_ROLES } from '../../support/cli-roles.js';
import { cli, scratchFolder } from '../../support/processes.js';

/** Audits an empty stand-in for an API server, for the faults that a real one will not show on demand. */
async function auditWith(faults: Record<string, RequestListener>, ...flags: string[]) {
  const server = createServer((request, response) => {
    const fault = faults[request.url!.split('?')[0]!.split('/').at(-1)!];
    if (fault) fault(request, response);
    else response.end('{"groups": [], "items": []}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    'insecure-skip-tls-verify': true,
  };
  const file = join(scratchFolder(), 'kubeconfig');
  const contexts = [{ name: 'c', context: { cluster: 'c' } }];
  writeFileSync(file, JSON.stringify({ clusters: [{ name: 'c', cluster }], contexts, 'current-context': 'c' }));
  return cli(['audit', `--kubeconfig=${file}`, ...flags]);
}

const answer =
  (status: number, body: string): RequestListener =>
  (_, response) =>
    response.writeHead(status).end(body);

it('a list that hangs is a gap, and the rest is still reported', async () => {
  const { status, stdout, stderr } = await auditWith({ cronjobs: () => {} }, '--request-timeout=3');
  expect(status).toBe(2);
  expect(stdout).toContain('This audit is partial');
  expect(stderr).toMatch(/could not read cronjobs.batch \(.*no answer within 3 s\), so their templates are not judged/);
});

it('a throttled list is tried again, a few times', async () => {
  const busy = answer(429, '{"message": "Too many requests", "details": {"retryAfterSeconds": 0}}');
  let calls = 0;
  const busyAtFirst: RequestListener = (...exchange) =>
    (++calls < 3 ? busy : answer(200, '{"items": []}'))(...exchange);
  expect(await auditWith({ pods: busyAtFirst })).toMatchObject({ status: 0, stderr: '' });
  expect(await auditWith({ pods: busy })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('pods (Too many requests)'),
  });
});

it.each([
  ['cut short', answer(200, '{"items": [')],
  ['no list', answer(200, '{"message": "please log in"}')],
])('a reply that is %s does not pass for an empty list', async (_, pods) => {
  expect(await auditWith({ pods })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('could not read pods'),
  });
});

it.each([
  [answer(200, '{}'), 'is not a Kubernetes API server'],
  [answer(502, 'Bad\ngateway'), 'answered with HTTP 502: Bad\\ngateway'],
])('a server that is no API server is one error, case %#', async (apis, message) => {
  expect(await auditWith({ apis })).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
});

it('runs no more tasks at once than it has slots, even when they fail', async () => {
  const slots = new Slots(3);
  let [running, most] = [0, 0];
  const task = async () => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    throw running--;
  };
  await Promise.allSettled(Array.from({ length: 20 }, () => slots.run(task)));
  expect([running, most]).toEqual([0, 3]);
});

it('the read-only role covers every built-in kind, and only reads', () => {
  const [read, proxy] = loadAll(readFileSync(CLI_ROLES, 'utf8')) as any[];
  const granted = read.rules.flatMap(({ apiGroups, resources }) => resources.map((name) => `${name}.${apiGroups}`));
  expect(granted).toEqual(
    expect.arrayContaining(new Policy().catalog.kinds.map(({ resource, group }) => `${resource}.${group}`)),
  );
  expect(granted.filter((name) => /[*/]|secrets|configmaps/.test(name))).toEqual([]);
  expect(new Set(read.rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
  expect(proxy.rules).toEqual([{ apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] }]);
});

it('an empty kubeconfig is named as such', async () => {
  const stderr = 'error: cannot read the default kubeconfig: it is empty, or is no kubeconfig\n';
  expect(await cli(['audit'])).toEqual({ status: 2, stdout: '', stderr });
});
