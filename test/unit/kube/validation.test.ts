import { expect, test } from 'vitest';
import { listOf, readContent } from '../../support/files/check.js';
import { REFUSAL_CASES } from '../../support/files/refusals.js';
import { container, deployment, GOOD_SPEC, limitRange, mounts, pod, requests, tmpfs } from '../../support/objects.js';

test.each(REFUSAL_CASES)('$error', async ({ object, limits = [], error }) => {
  const { errors } = await readContent(listOf(object, limitRange(...limits)));
  expect(errors).toEqual(error === undefined ? [] : [error]);
});

test('fields and values of a newer Kubernetes pass', async () => {
  const spec = {
    workloadRef: { name: 'w' },
    containers: [container('app', { restartPolicyRules: [], somethingNew: 1 })],
    initContainers: [container('setup', { restartPolicy: 'Never' })],
    volumes: [
      { name: 'a', emptyDir: { mode: 0o777 } },
      { name: 'b', newSource: {} },
    ],
    tolerations: [{ key: 'k', operator: 'Gt', value: '1' }],
  };
  expect((await readContent(pod('p', spec))).errors).toEqual([]);
});

test("a custom kind's own fields pass, and its typos of case do not", async () => {
  const service = (spec: object) => ({
    ...deployment('s', spec),
    apiVersion: 'serving.knative.dev/v1',
    kind: 'Service',
  });
  const own = { containerConcurrency: 1, volume: 1, containers: [{ image: 'i', limits: 1, ...mounts('injected') }] };
  expect((await readContent(service(own))).errors).toEqual([]);
  expect((await readContent(service({ ...GOOD_SPEC, initcontainers: [] }))).errors).toEqual([
    'unknown field "initcontainers"; write initContainers',
  ]);
});

test.each([
  [
    'ephemeral-guard/mode: off',
    '"false" is not a value of ephemeral-guard/mode; write enforce, warn, audit or disabled (did you mean disabled?)',
  ],
  [
    'ephemeral-guard/defaults: enable',
    '"enable" is not a value of ephemeral-guard/defaults; write enabled or disabled (did you mean enabled?)',
  ],
])('a Namespace with the label %s', async (label, error) => {
  const { errors } = await readContent(`{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {${label}}}}`);
  expect(errors).toEqual([error]);
});

test('a workload whose pods a LimitRange refuses still gets its findings', async () => {
  const web = deployment('web', { containers: [container('app', requests('2Gi'))], volumes: [tmpfs('shm')] });
  const range = limitRange({ type: 'Container', default: { 'ephemeral-storage': '1Gi' } });
  const { errors, workloads } = await readContent(listOf(web, range));
  expect(errors).toHaveLength(1);
  expect(workloads[0]!.evaluation.findings.map(({ rule }) => rule)).toContain('memory-emptydir-size-limit');
});
