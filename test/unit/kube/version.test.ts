import { expect, it } from 'vitest';
import { evaluate, footprints, parsePolicy } from '../../../src/index.js';
import { container, GOOD_SPEC, pod } from '../../support/objects.js';

// No 1.37 can be run, so these values are read from its source. test/e2e/kube holds the rest to real API servers.
const on = (version: string) => ({ policy: parsePolicy(`kubelet: {version: "${version}"}`) });
const GUARANTEED = { containers: [container('app', { resources: { limits: { cpu: '1', memory: '1Gi' } } })] };

it.each([
  ['1.33', 'Guaranteed'],
  ['1.34', 'BestEffort'],
  ['1.37', 'Guaranteed'],
])('on %s an empty spec.resources leaves a Guaranteed pod %s', (version, qosClass) => {
  expect(footprints(pod('p', { ...GUARANTEED, resources: {} }), on(version))).toMatchObject([{ qosClass }]);
});

it.each([
  ['1.36', { requests: { memory: '2Gi' }, limits: {} }],
  ['1.37', { requests: { memory: '2Gi', cpu: '1' }, limits: { memory: '2Gi', cpu: '1' } }],
])('on %s a pod-level request becomes %j', (version, expected) => {
  const [{ podLevel }] = footprints(
    pod('p', { ...GUARANTEED, resources: { requests: { memory: '2Gi' } } }),
    on(version),
  );
  const values = (list: object) => Object.fromEntries(Object.entries(list).map(([name, { value }]) => [name, value]));
  expect({ requests: values(podLevel!.requests), limits: values(podLevel!.limits) }).toEqual(expected);
});

it.each([
  ['1.30', ['a pod has no field "resources" in Kubernetes 1.30']],
  ['1.33', []],
  ['1.34', ['disk-request-ignored']],
])('on %s spec.resources gives %j', (version, expected) => {
  const { problems, findings } = evaluate(
    pod('p', { ...GOOD_SPEC, resources: { limits: { memory: '1Gi' } } }),
    on(version),
  );
  expect([...problems.map(({ message }) => message), ...findings.map(({ rule }) => rule)]).toEqual(expected);
});
