import { describe, expect, it } from 'vitest';
import { parsePolicy } from '../../../src/index.js';
import { workloadOfPod } from '../../../src/kube/workload-name.js';
import { evaluate, withDefaults } from '../../support/evaluate.js';
import { container, cronJob, deployment, DISK, pod, requests } from '../../support/objects.js';

const BARE = { containers: [container('app')] };
const NOW = Date.parse('2026-06-01');
const ownedBy = (kind: string, name: string) => ({
  ownerReferences: [{ apiVersion: 'v1', kind, name, controller: true }],
});
const namespace = (labels: object) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team', labels } });

it.each<[object, string]>([
  [{ labels: { 'pod-template-hash': '7d9' }, ...ownedBy('ReplicaSet', 'web-7d9') }, 'Deployment/web'],
  [{ labels: { 'rollouts-pod-template-hash': '7d9' }, ...ownedBy('ReplicaSet', 'web-7d9') }, 'Rollout/web'],
  [{ labels: { 'pod-template-hash': 'abc' }, ...ownedBy('ReplicaSet', 'web-7d9') }, 'ReplicaSet/web-7d9'],
  [ownedBy('Job', `nightly-${NOW / 60_000 - 5}`), 'CronJob/nightly'],
  [
    { creationTimestamp: '2026-01-01T00:00:10Z', ...ownedBy('Job', `long-${Date.parse('2026-01-01') / 60_000}`) },
    'CronJob/long',
  ],
  [ownedBy('Job', 'migrate-20260601'), 'Job/migrate-20260601'],
  [ownedBy('StatefulSet', 'db'), 'StatefulSet/db'],
  [ownedBy('Node', 'a'), 'Pod/p'],
  [{ generateName: 'run-' }, 'Pod/run-'],
  [{}, 'Pod/p'],
])('the workload of a pod with %j is %s', (metadata, name) => {
  expect(workloadOfPod(pod('p', BARE, metadata), NOW)).toBe(name);
});

describe('exemptions by workload', () => {
  const policy = {
    exemptions: [
      { reason: 'r', namespaces: ['team'], workloads: ['Deployment/legacy-*'] },
      { reason: 'r', namespaces: ['team'], workloads: ['CronJob/old', 'ci=build'] },
      { reason: 'r', namespaces: ['team'], workloads: ['Deployment/ended'], expires: '2026-01-01' },
    ],
    usage: { groupByLabels: ['ci'] },
  };
  it.each<[string, object, number]>([
    ['a glob', deployment('legacy-a', BARE), 1],
    ['its pods', pod('p', BARE, { labels: { 'pod-template-hash': 'x' }, ...ownedBy('ReplicaSet', 'legacy-a-x') }), 1],
    ['an exact name', cronJob('old', BARE), 1],
    ['not another kind', deployment('old', BARE), 0],
    ['not after its date', deployment('ended', BARE), 0],
    ['not a label that groups use', pod('p', BARE, { labels: { ci: 'build' } }), 0],
  ])('%s', (_, object, hidden) => {
    const { findings, exempted } = evaluate(object, { policy });
    expect([findings.length, exempted.length]).toEqual([1 - hidden, hidden]);
  });
});

it.each<[object, object, boolean]>([
  [{ namespaceSelector: { matchLabels: { tier: 'batch' } } }, { tier: 'batch' }, true],
  [{ namespaceSelector: { matchLabels: { tier: 'batch' } } }, { tier: 'web' }, false],
  [{ namespaceSelector: { matchLabels: { tier: 'batch' } }, namespaces: ['other'] }, { tier: 'batch' }, false],
  [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'team' } } }, {}, true],
  [{ namespaceSelector: { matchExpressions: [{ key: 'constructor', operator: 'Exists' }] } }, { a: 'b' }, false],
  [{ namespaceSelector: { matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['web'] }] } }, {}, true],
])('%j on a namespace labelled %j: %s', (scope, labels, matches) => {
  for (const policy of [
    { exemptions: [{ reason: 'r', ...scope }] },
    { overrides: [{ ...scope, rules: { 'ephemeral-storage-request': 'disabled' } }] },
  ]) {
    const { document } = parsePolicy(JSON.stringify(policy));
    expect(evaluate(pod('p', BARE), { policy: document, cluster: [namespace(labels)] }).findings).toHaveLength(
      matches ? 0 : 1,
    );
  }
});

describe('minimum', () => {
  const lines = (spec: object, minimum: object) =>
    evaluate(pod('p', spec), { policy: { minimum } }).findings.map(({ rule, message }) => `[${rule}] ${message}`);
  const TINY = { containers: [container('app', requests('1Ki'))] };

  it('gives one finding for one mistake', () => {
    const both = { containerDiskRequest: '10Mi', podDiskRequest: '100Mi' };
    expect(lines(TINY, {})).toEqual([]);
    expect(lines(TINY, both)).toEqual([
      '[minimum-size] container "app" requests 1Ki of disk, below the minimum of 10Mi',
    ]);
    expect(lines(TINY, { podDiskRequest: '100Mi' })).toEqual([
      '[minimum-size] the pod requests 1Ki of disk, below the minimum of 100Mi',
    ]);
    expect(lines(BARE, both)).toEqual([expect.stringContaining('[ephemeral-storage-request]')]);
    expect(lines({ containers: [container('app', requests('400m'))] }, both)).toEqual([
      expect.stringContaining('[implausible-size]'),
    ]);
  });

  it.each([
    [{ containerDiskRequest: '80Mi' }, ['80Mi', '80Mi']],
    [{ podDiskRequest: '1Gi' }, ['974Mi', '50Mi']],
  ])('is met by our defaults: %j', (minimum, sizes) => {
    const { patched } = withDefaults(pod('p', { containers: [container('a'), container('b')] }), {
      policy: { minimum },
    });
    expect(patched.spec.containers.map(({ resources }) => resources.requests[DISK])).toEqual(sizes);
  });
});
