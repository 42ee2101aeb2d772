import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import pLimit from 'p-limit';
import { loadAll } from 'js-yaml';
import { expect, it } from 'vitest';
import { Policy } from '../../../src/policy/policy.js';
import { CLI_ROLES } from '../../support/cluster/cli-roles.js';
import { standInApiServer } from '../../support/cluster/kubeconfig.js';
import { cli } from '../../support/processes.js';

/** Audits an empty stand-in for an API server, for the faults that a real one will not show on demand. */
async function auditWith(faults: Record<string, RequestListener>, ...flags: string[]) {
  const kubeconfig = await standInApiServer((request, response) => {
    const fault = faults[request.url!.split('?')[0]!.split('/').at(-1)!];
    if (fault) fault(request, response);
    else response.end('{"groups": [], "items": []}');
  });
  return cli(['audit', `--kubeconfig=${kubeconfig}`, ...flags]);
}

const answer =
  (status: number, body: string, headers = {}): RequestListener =>
  (_, response) =>
    response.writeHead(status, headers).end(body);

it('a list that hangs is a gap, and the rest is still reported', async () => {
  const { status, stdout, stderr } = await auditWith({ cronjobs: () => {} }, '--request-timeout=3');
  expect(status).toBe(2);
  expect(stdout).toContain('This audit is partial');
  expect(stderr).toMatch(
    /could not read cronjobs.batch \(.*no answer within 3 s\), so their templates are not checked/,
  );
});

it('a throttled list is tried again, a few times', async () => {
  const busy = answer(429, '{"message": "Too many requests"}', { 'retry-after': '0' });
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
  const slots = pLimit(3);
  let [running, most] = [0, 0];
  const task = async () => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    throw running--;
  };
  await Promise.allSettled(Array.from({ length: 20 }, () => slots(task)));
  expect([running, most]).toEqual([0, 3]);
});

it('the read-only role covers every built-in kind, and only reads', () => {
  const [read, proxy] = loadAll(readFileSync(CLI_ROLES, 'utf8')) as any[];
  const granted = read.rules
    .filter(({ resourceNames }) => !/^ephemeral-guard(-status)?$/.test(resourceNames?.join() ?? ''))
    .flatMap(({ apiGroups, resources }) => resources.map((name) => `${name}.${apiGroups}`));
  expect(granted).toEqual(
    expect.arrayContaining(new Policy().catalog.kinds.map(({ resource, group }) => `${resource}.${group}`)),
  );
  expect(granted.filter((name) => /[*/]|secrets|configmaps/.test(name))).toEqual([]);
  expect(new Set(read.rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
  expect(proxy.rules).toEqual([{ apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] }]);
});

it('an empty kubeconfig is named as such', async () => {
  const stderr = 'error: the kubeconfig /dev/null has no contexts; pass --kubeconfig FILE or set KUBECONFIG\n';
  expect(await cli(['audit'])).toEqual({ status: 2, stdout: '', stderr });
});
