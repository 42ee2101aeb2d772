import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { evaluate, withDefaults } from '../../support/evaluate.js';
import {
  container,
  deployment,
  DISK,
  emptyDir,
  GOOD_SPEC,
  limitRange,
  limits,
  mounts,
  pod,
  requests,
  tmpfs,
} from '../../support/objects.js';
import { cli } from '../../support/processes.js';
import { ROOT } from '../../support/programs.js';
import { truth } from '../../support/truth.js';

const cwd = join(ROOT, 'test/fixtures/model');
const expected: Record<string, any> = JSON.parse(readFileSync(join(cwd, 'expected.json'), 'utf8'));

it.each(Object.entries(expected))('check %s', async (file, { rules, says = [] }) => {
  const { findings, inputErrors } = JSON.parse((await cli(['check', file, '-o', 'json'], { cwd })).stdout);
  expect([inputErrors, findings.map(({ rule }) => rule)]).toEqual([[], rules]);
  for (const text of says) expect(findings[0].message).toContain(text);
});

const rulesOf = (spec: object, setting = {}) => evaluate(pod('p', spec), setting).findings.map(({ rule }) => rule);
const withMemory = (name: string, memory: string, ...volumes: string[]) =>
  container(name, { resources: { requests: { [DISK]: '50Mi' }, limits: { memory } }, ...mounts(...volumes) });

describe('tmpfs-headroom', () => {
  it.each(truth('tmpfs-writers.json').cases)(
    'names the container that a kubelet OOM-killed: $pod.metadata.name',
    ({ pod, observed }: any) => {
      const killed = Object.keys(observed.containers).filter((name) => observed.containers[name] === 'OOMKilled');
      const named = evaluate(pod)
        .findings.filter(({ rule }) => rule === 'tmpfs-headroom')
        .map(({ message }) => /container "(\w+)"/.exec(message)![1]);
      expect(named).toEqual(killed);
    },
  );

  it('adds up volumes whose writers overlap', () => {
    const containers = [withMemory('a', '100Mi', 'own', 'shared'), withMemory('b', '100Mi', 'shared')];
    expect(rulesOf({ containers, volumes: [tmpfs('own', '90Mi'), tmpfs('shared', '150Mi')] })).toEqual([
      'tmpfs-headroom',
    ]);
    expect(rulesOf({ containers, volumes: [tmpfs('own', '40Mi'), tmpfs('shared', '150Mi')] })).toEqual([]);
  });

  it('gives way to tmpfs-exceeds-memory', () => {
    expect(rulesOf({ containers: [withMemory('a', '100Mi', 'v')], volumes: [tmpfs('v', '1Gi')] })).toEqual([
      'tmpfs-exceeds-memory',
    ]);
  });

  it('leaves out a size that our defaults give, before and after they have', () => {
    const spec = { containers: [withMemory('a', '100Mi', 'v')], volumes: [tmpfs('v')] };
    const { patched } = withDefaults(pod('p', spec));
    expect(patched.spec.volumes[0].emptyDir.sizeLimit).toBe('100Mi');
    expect(evaluate(deployment('d', spec), { defaults: true }).findings).toEqual([]);
    expect(evaluate(patched, { stage: 'admitted' }).findings).toEqual([]);
  });

  it('is not what the fix for a missing size leads to', () => {
    const spec = (size?: string) => ({
      containers: [withMemory('a', '256Mi', 'v', 'w')],
      volumes: [tmpfs('v', size), tmpfs('w', size)],
    });
    expect(rulesOf(spec(/such as (\w+)/.exec(evaluate(pod('p', spec())).findings[0].fix)![1]))).toEqual([]);
  });
});

describe('the new warnings do not hold back a default that the last release gave', () => {
  it.each([
    ['disk-request-ignored', { resources: { limits: { memory: '1Gi' } }, containers: [container('app')] }],
    [
      'emptydir-total-exceeds-limit',
      { containers: [container('app', limits('1Gi'))], volumes: [emptyDir('a'), emptyDir('b')] },
    ],
  ])('%s', (_, spec) => {
    const policy = { rules: { 'disk-emptydir-size-limit': 'error' }, defaults: { sizeLimits: [{ size: '800Mi' }] } };
    const { findings } = evaluate(pod('p', spec), { policy, defaults: true });
    expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  });
});

it('disk-limit-below-request can deny what partial-ephemeral-storage-limit warns of, and only that', () => {
  const policy = { rules: { 'disk-limit-below-request': 'error' } };
  const spec = (limit: string) => ({
    containers: [
      container('app', requests('1Gi')),
      container('b', { resources: { requests: { [DISK]: '50Mi' }, limits: { [DISK]: limit } } }),
    ],
  });
  expect(rulesOf(spec('100Mi'))).toEqual(['partial-ephemeral-storage-limit']);
  expect(rulesOf(spec('100Mi'), { policy })).toEqual(['disk-limit-below-request']);
  expect(rulesOf(spec('2Gi'), { policy })).toEqual(['partial-ephemeral-storage-limit']);
});

it.each([
  [['18446744073709551616'], ['implausible-size']],
  [['7Ei', '7Ei'], ['implausible-size']],
  [['7Ei'], []],
])('requests of %j', (sizes, rules) => {
  expect(rulesOf({ containers: sizes.map((size, index) => container(`c${index}`, requests(size))) })).toEqual(rules);
});

it('a bound pod may tolerate everything, as that of kubectl debug node does', () => {
  expect(rulesOf({ ...GOOD_SPEC, nodeName: 'a', tolerations: [{ operator: 'Exists' }] })).toEqual([]);
});

describe('LimitRanges', () => {
  const named = (name: string, limit: string) => ({
    ...limitRange({ type: 'Container', default: { [DISK]: limit } }),
    metadata: { name },
  });
  const messages = (object: object, setting: object) =>
    evaluate(object, setting).findings.map(({ message }) => message);
  const MESSAGE =
    'container "app" has a disk limit of 20Mi, but its logs alone may take 50Mi (20Mi is the default of LimitRange "a")';

  it('go by name, in whatever order they came', () => {
    const ranges = [named('b', '30Mi'), named('a', '20Mi')];
    for (const limitRanges of [ranges, ranges.toReversed()]) {
      expect(messages(pod('p', { containers: [container('app')] }), { limitRanges })).toEqual([MESSAGE]);
    }
  });

  it('cost a container only a few defaults, however many they hold', () => {
    const many = Object.fromEntries(Array.from({ length: 10_000 }, (_, index) => [`example.com/r${index}`, '1']));
    const limitRanges = [
      limitRange({ type: 'Container', default: { ...many, 'hugepages-2Mi': '2Mi', [DISK]: '1Gi' } }),
    ];
    const [{ limits }] = evaluate(pod('p', GOOD_SPEC), { limitRanges }).pods[0].footprint.pod.containers;
    expect([limits.size, limits.has(DISK), limits.has('hugepages-2Mi')]).toEqual([9, true, true]);
  });
});

it('a default sizeLimit is still known as ours after the API server has respelt it', () => {
  const spec = { containers: [container('app', { ...limits('3524288000', 'memory'), ...mounts('shm') })] };
  const stored = (annotations: object) =>
    evaluate(pod('p', { ...spec, volumes: [tmpfs('shm', '3524288k')] }, { annotations }), {
      stage: 'admitted',
    }).findings.map(({ rule }) => rule);
  expect(stored({})).toContain('tmpfs-headroom');
  expect(stored({ 'ephemeral-guard/defaulted': 'volume/shm=3524288000' })).not.toContain('tmpfs-headroom');
});
