import { describe, expect, it } from 'vitest';
import { RULES } from '../../../src/policy/rules/index.js';
import { POLICY_SCHEMA as schema } from '../../../src/policy/schema.js';
import { evaluate } from '../../support/evaluate.js';
import {
  container,
  cronJob,
  deployment,
  DISK,
  emptyDir,
  GOOD_SPEC,
  limits,
  mounts,
  pod,
  requests,
  sidecar,
  tmpfs,
} from '../../support/objects.js';

const lines = (object, policy = {}) =>
  evaluate(object, { policy }).findings.map(({ rule, message, fix }) => `[${rule}] ${message}; ${fix}`);
const rulesOf = (object, policy = {}) => evaluate(object, { policy }).findings.map(({ rule }) => rule);

const app = (rest = {}) => container('app', rest);
const sized = (resources: { requests?: object; limits?: object }) => ({
  resources: { ...resources, requests: { [DISK]: '50Mi', ...resources.requests } },
});
const job = (spec = {}, metadata = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'j', ...metadata },
  spec: { template: { spec: GOOD_SPEC }, ...spec },
});
const ownedBy = (apiVersion: string, kind: string) => ({
  ownerReferences: [{ apiVersion, kind, name: 'o', controller: true }],
});
const on = (rule: string) => ({ rules: { [rule]: 'warning' } });

const CASES: [name: string, spec: object, expected: string[], policy?: object][] = [
  ['a request passes', GOOD_SPEC, []],
  ['a limit stands in for the request', { containers: [app(limits('1Gi'))] }, []],
  ['debug containers are never checked', { ...GOOD_SPEC, ephemeralContainers: [container('debug')] }, []],
  [
    'each kind of container needs a request',
    { initContainers: [container('setup'), sidecar('proxy')], containers: [app()] },
    ['init container "setup"', 'sidecar "proxy"', 'container "app"'].map(
      (who) =>
        `[ephemeral-storage-request] ${who} has no ephemeral-storage request; set resources.requests.ephemeral-storage to 50Mi or more`,
    ),
  ],
  [
    'requests that total 0',
    { containers: [app(requests('0'))] },
    [
      "[ephemeral-storage-request] the pod's ephemeral-storage requests total 0; set resources.requests.ephemeral-storage to 50Mi or more",
    ],
  ],
  ['one request of 0 beside another', { containers: [app(requests('0')), container('b', requests('1Gi'))] }, []],
  [
    'unsized tmpfs volumes',
    {
      containers: [app(sized({ limits: { memory: '256Mi' } }))],
      volumes: [tmpfs('a'), tmpfs('b', '0'), emptyDir('c')],
    },
    [
      '[memory-emptydir-size-limit] Memory emptyDir "a" has no sizeLimit; set emptyDir.sizeLimit below the 256Mi memory limit, such as 64Mi',
      '[memory-emptydir-size-limit] Memory emptyDir "b" has a sizeLimit of 0, which means no limit; set emptyDir.sizeLimit below the 256Mi memory limit, such as 64Mi',
    ],
  ],
  [
    'an init limit above the sum is reported once, though it is copied to the request',
    {
      initContainers: [container('setup', limits('2Gi'))],
      containers: [app(limits('500Mi')), container('b', limits('500Mi'))],
    },
    [
      `[init-dominates-limit] init container "setup" raises the pod's ephemeral-storage limit from 1000Mi to 2Gi; lower its limit to 1000Mi, or raise the long-running containers' limits to match`,
    ],
  ],
  ['a tie is silent', { initContainers: [container('setup', limits('1Gi'))], containers: [app(limits('1024Mi'))] }, []],
  [
    'a sidecar counts toward the init containers after it',
    {
      initContainers: [sidecar('proxy', limits('60Mi')), container('setup', limits('100Mi'))],
      containers: [app(limits('50Mi'))],
    },
    [
      `[init-dominates-limit] init container "setup" raises the pod's ephemeral-storage limit from 110Mi to 160Mi; lower its limit to 50Mi, or raise the long-running containers' limits to match`,
    ],
  ],
  [
    'and not toward those before it',
    {
      initContainers: [container('setup', limits('100Mi')), sidecar('proxy', limits('60Mi'))],
      containers: [app(limits('50Mi'))],
    },
    [],
  ],
  [
    'the only disk limit is on an init container',
    { initContainers: [container('setup', limits('20Mi'))], containers: GOOD_SPEC.containers },
    [
      '[init-dominates-limit] init container "setup" caps the otherwise unlimited pod at 20Mi of ephemeral-storage, for its whole life; remove that limit, or give the long-running containers limits of their own',
    ],
  ],
  [
    'a memory limit on the init container alone caps nothing',
    { initContainers: [container('setup', sized({ limits: { memory: '2Gi' } }))], containers: GOOD_SPEC.containers },
    [],
  ],
  [
    'an init CPU limit',
    {
      initContainers: [container('setup', sized({ limits: { cpu: '2' } }))],
      containers: [app(sized({ limits: { cpu: '0.5' } }))],
    },
    [
      `[init-dominates-limit] init container "setup" raises the pod's cpu limit from 500m to 2; lower its limit to 500m, or raise the long-running containers' limits to match`,
    ],
  ],
  [
    'an init request above the sum',
    { initContainers: [container('setup', requests('1.2Gi'))], containers: GOOD_SPEC.containers },
    [
      `[init-dominates-request] init container "setup" raises the pod's ephemeral-storage request from 100Mi to 1.2Gi; lower its request to 100Mi, or the difference stays reserved after it ends`,
    ],
  ],
  [
    'a limit on one container only',
    { containers: [app(requests('1Gi')), container('helper', limits('50Mi'))] },
    [
      `[partial-ephemeral-storage-limit] container "app" has no disk limit, but other containers' limits cap the whole pod at 50Mi, below its 1074Mi request; set resources.limits.ephemeral-storage on all long-running containers, or on none`,
    ],
  ],
  [
    '400m is one mistake, whatever follows from it',
    {
      initContainers: [container('setup', limits('1Gi'))],
      containers: [app({ ...limits('400m'), ...mounts('work') }), container('b', requests('50Mi'))],
      volumes: [emptyDir('work', '2Gi')],
    },
    ['[implausible-size] container "app" has a disk limit of 400m, under one byte; did you mean 400Mi?'],
  ],
  [
    'sizes with no unit',
    { containers: [app(sized({ requests: { memory: '512' } }))], volumes: [emptyDir('work', '2')] },
    [
      '[implausible-size] container "app" has a memory request of 512 bytes; did you mean 512Mi?',
      '[implausible-size] emptyDir "work" has a sizeLimit of 2 bytes; did you mean 2Gi?',
    ],
  ],
  [
    'a pod-level memory limit in the wrong unit',
    { ...GOOD_SPEC, resources: { limits: { memory: '256Ki' } } },
    ['[implausible-size] the pod has a memory limit of only 256Ki; did you mean 256Mi?'],
    { rules: { 'disk-request-ignored': 'disabled' } },
  ],
  ['a large value spelt in thousandths is fine', { containers: [app(limits('1288490188800m'))] }, []],
  [
    'a unit with no number',
    { containers: [app(limits('Gi'))] },
    [
      `[implausible-size] container "app" makes the pod's ephemeral-storage limit 0, so its first byte evicts it; remove the limit or give it a size; an empty value, or a unit with no number, reads as 0`,
    ],
  ],
  [
    'mediums that never mount',
    {
      containers: [app({ ...requests('50Mi'), ...mounts('a', 'b') })],
      volumes: ['memory', 'HugePages', 'unmounted'].map((medium, index) => ({
        name: 'abc'[index],
        emptyDir: { medium },
      })),
    },
    [
      '[emptydir-medium] emptyDir "a" will never mount: it has medium "memory", which the kubelet does not know; write Memory',
      '[emptydir-medium] emptyDir "b" will never mount: it has medium "HugePages", which no container requests; request huge pages of that size, such as hugepages-2Mi',
    ],
  ],
  [
    'huge pages that are requested',
    {
      containers: [app({ ...sized({ limits: { 'hugepages-2Mi': '8Mi', cpu: '1' } }), ...mounts('a') })],
      volumes: [{ name: 'a', emptyDir: { medium: 'HugePages-2Mi' } }],
    },
    [],
  ],
  [
    'a volume larger than the pod',
    {
      containers: [app(limits('100Mi'))],
      volumes: [emptyDir('work', '1Gi'), emptyDir('tie', '100Mi'), tmpfs('shm', '1Gi')],
    },
    [
      '[emptydir-exceeds-limit] emptyDir "work" has a sizeLimit of 1Gi, but the pod is evicted at 100Mi; raise the ephemeral-storage limits to more than 1Gi in all, or lower the sizeLimit',
    ],
  ],
  [
    'a tmpfs larger than the memory of its only writer',
    {
      containers: [
        app({ ...sized({ limits: { memory: '128Mi' } }), ...mounts('shm') }),
        container('b', requests('50Mi')),
      ],
      volumes: [tmpfs('shm', '1Gi')],
    },
    [
      '[tmpfs-exceeds-memory] Memory emptyDir "shm" has a sizeLimit of 1Gi, but memory limits allow at most 128Mi; raise the memory limit to more than 1Gi, or lower the sizeLimit',
    ],
  ],
  [
    "another container's memory limit does not bound it",
    {
      containers: [
        app({ ...requests('50Mi'), ...mounts('shm') }),
        container('b', sized({ limits: { memory: '64Mi' } })),
      ],
      volumes: [tmpfs('shm', '1Gi')],
    },
    [],
  ],
  [
    'a limit that logs alone can pass',
    { initContainers: [container('setup', limits('10Mi'))], containers: [app(limits('20Mi'))] },
    [
      '[log-budget] container "app" has a disk limit of 20Mi, but its logs alone may take 50Mi; raise it to at least 50Mi',
    ],
  ],
  ['a smaller log budget', { containers: [app(limits('20Mi'))] }, [], { kubelet: { logBudget: '20Mi' } }],
  [
    'a blanket toleration',
    { ...GOOD_SPEC, tolerations: [{ operator: 'Exists' }] },
    [
      '[tolerates-disk-pressure] the pod tolerates disk pressure, so it is sent to nodes that refuse it, over and over; give the toleration a key',
    ],
  ],
  [
    'a critical pod may tolerate it',
    { ...GOOD_SPEC, tolerations: [{ operator: 'Exists' }], priorityClassName: 'system-node-critical' },
    [],
  ],
  ['a NoExecute toleration does not', { ...GOOD_SPEC, tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] }, []],
  [
    'every maximum',
    { containers: [app(limits('3Gi'))], volumes: [emptyDir('work', '2Gi'), tmpfs('shm', '1Gi')] },
    [
      "[maximum-size] the pod's ephemeral-storage limit of 3Gi is above the maximum of 2Gi, and its request of 3Gi is above the maximum of 1Gi; lower the containers' limits and requests, or use a volume claim",
      '[maximum-size] container "app" has a disk limit of 3Gi, above the maximum of 2Gi; lower it to 2Gi, or use a volume claim',
      '[maximum-size] emptyDir "work" has a sizeLimit of 2Gi, above the maximum of 1G; lower it to 1G, or use a volume claim',
      '[maximum-size] Memory emptyDir "shm" has a sizeLimit of 1Gi, above the maximum of 0; lower it to 0, or use a volume claim',
    ],
    {
      maximum: {
        podDiskRequest: '1Gi',
        podDiskLimit: '2Gi',
        containerDiskLimit: '2Gi',
        diskEmptyDir: '1G',
        memoryEmptyDir: 0,
      },
    },
  ],
  [
    'a value that would round to its maximum',
    { containers: [app(limits('1073741825'))] },
    [
      '[maximum-size] container "app" has a disk limit of 1073741825, above the maximum of 1Gi; lower it to 1Gi, or use a volume claim',
    ],
    { maximum: { containerDiskLimit: '1Gi' } },
  ],
  [
    'a missing limit is not also a partial one',
    { containers: [app(requests('50Mi')), container('b', limits('1Gi'))] },
    [
      '[ephemeral-storage-limit] container "app" has no ephemeral-storage limit; set resources.limits.ephemeral-storage',
    ],
    on('ephemeral-storage-limit'),
  ],
  [
    'a volume with no source is an unsized emptyDir',
    { ...GOOD_SPEC, volumes: [{ name: 'work' }, { name: 'config', configMap: { name: 'c' } }] },
    ['[disk-emptydir-size-limit] emptyDir "work" has no sizeLimit; set emptyDir.sizeLimit to the most it must hold'],
    on('disk-emptydir-size-limit'),
  ],
  [
    'volumes that nothing reserves',
    { ...GOOD_SPEC, volumes: [emptyDir('a', '1Gi'), emptyDir('b', '512Mi')] },
    [
      '[emptydir-exceeds-request] the disk emptyDirs may take 1.5Gi, but the pod requests 100Mi of ephemeral-storage; raise the requests to 1.5Gi in all',
    ],
    on('emptydir-exceeds-request'),
  ],
  [
    'no CPU or memory values',
    GOOD_SPEC,
    [
      '[cpu-memory-resources] container "app" has no cpu request; set resources.requests.cpu',
      '[cpu-memory-resources] container "app" has no memory request or limit; set resources.requests.memory and resources.limits.memory',
    ],
    on('cpu-memory-resources'),
  ],
  [
    'pod-level values serve',
    { ...GOOD_SPEC, resources: { limits: { cpu: '1', memory: '1Gi' } } },
    [],
    { rules: { 'cpu-memory-resources': 'warning', 'disk-request-ignored': 'disabled' } },
  ],
];

describe('rules', () => {
  it.each(CASES)('%s', (_, spec, expected, policy) => {
    expect(lines(pod('p', spec), policy)).toEqual(expected);
    expect(lines(deployment('d', spec), policy)).toEqual(expected);
  });

  it('asks a TTL of a Job that no CronJob owns', () => {
    const policy = on('job-ttl');
    expect(lines(job(), policy)).toEqual([
      "[job-ttl] the Job has no TTL, so its pods' logs stay on the node; set spec.ttlSecondsAfterFinished",
    ]);
    for (const fine of [
      job({ ttlSecondsAfterFinished: 0 }),
      job({}, ownedBy('batch/v1', 'CronJob')),
      cronJob('c', GOOD_SPEC),
    ]) {
      expect(lines(fine, policy)).toEqual([]);
    }
  });

  it('lets a DaemonSet and its pods tolerate disk pressure', () => {
    const spec = { ...GOOD_SPEC, tolerations: [{ key: 'node.kubernetes.io/disk-pressure', operator: 'Exists' }] };
    expect(rulesOf(pod('p', spec, ownedBy('apps/v1', 'ReplicaSet')))).toEqual(['tolerates-disk-pressure']);
    expect(rulesOf(pod('p', spec, ownedBy('apps/v1', 'DaemonSet')))).toEqual([]);
    expect(rulesOf({ ...deployment('d', spec), kind: 'DaemonSet' })).toEqual([]);
  });

  it('name a value in a fix that really fixes the finding', () => {
    const withInit = (size) =>
      pod('p', {
        initContainers: [container('setup', requests(size))],
        containers: [app(requests('10Gi')), container('b', requests('100Mi'))],
      });
    expect(lines(withInit('20Gi'))).toEqual([
      expect.stringContaining('from 10.1Gi to 20Gi; lower its request to 10340Mi,'),
    ]);
    expect(lines(withInit('10340Mi'))).toEqual([]);
    expect(lines(withInit('10.1Gi'))).toEqual([expect.stringContaining('from 10842275840 to 10844792423')]);
    expect(lines(pod('p', { containers: [app(sized({ limits: { memory: '8192' } }))] }))).toEqual([
      expect.stringContaining('8192Mi?'),
    ]);
  });

  it("does not let one container's exemption cover another's limit of 0", () => {
    const object = pod('p', {
      containers: [container('vendor', limits('0')), app(limits('0')), container('b', requests('1Gi'))],
    });
    expect(rulesOf(object, { exemptions: [{ reason: 'r', namespaces: ['*'], images: ['*/vendor:*'] }] })).toEqual([
      'implausible-size',
    ]);
  });

  it("passes over a StatefulSet's volume that a claim template replaces", () => {
    const { spec, ...rest } = deployment('s', { ...GOOD_SPEC, volumes: [tmpfs('data'), tmpfs('shm')] });
    const object = {
      ...rest,
      kind: 'StatefulSet',
      spec: { ...spec, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
    };
    expect(evaluate(object).findings.map(({ subject }) => subject)).toEqual(['shm']);
  });

  it('gives the path from the root of the object', () => {
    const { findings } = evaluate(cronJob('c', { ...GOOD_SPEC, volumes: [emptyDir('work'), tmpfs('shm')] }));
    expect(findings).toMatchObject([
      {
        subject: 'shm',
        resource: 'memory',
        severity: 'error',
        path: 'spec.jobTemplate.spec.template.spec.volumes[1].emptyDir.sizeLimit',
      },
    ]);
  });

  it('are the ones that the schema lists', () => {
    const names = RULES.map(({ name }) => name);
    expect(schema.definitions.ruleName.enum).toEqual(names);
    expect(Object.keys(schema.definitions.rules.properties)).toEqual(names);
  });
});

describe('superseding', () => {
  const tiny = pod('p', { containers: [app(limits('400m'))] });

  it('stops when the superseding rule is disabled or exempt', () => {
    expect(rulesOf(tiny, { rules: { 'implausible-size': 'disabled' } })).toEqual(['log-budget']);
    expect(rulesOf(tiny, { exemptions: [{ reason: 'r', namespaces: ['*'], rules: ['implausible-size'] }] })).toEqual([
      'log-budget',
    ]);
  });

  it('never lets a warning hide an error', () => {
    const rules = { 'implausible-size': 'warning', 'log-budget': 'error' };
    expect(rulesOf(tiny, { rules })).toEqual(['implausible-size', 'log-budget']);
  });

  it('keeps a second, separate mistake', () => {
    const two = pod('p', { containers: [app(limits('400m')), container('b', limits('20Mi'))] });
    expect(rulesOf(two)).toEqual(['implausible-size', 'log-budget']);
  });
});
