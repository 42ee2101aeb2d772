import { describe, expect, test } from 'vitest';
import { nodesReport } from '../../../src/commands/nodes/node-usage.js';
import { nodesToWatch } from '../../../src/commands/status/growth.js';
import { statusText } from '../../../src/commands/status/report/text.js';
import { statusNeeds, statusOf } from '../../../src/commands/status/status.js';
import { PLAIN } from '../../../src/report/style.js';
import { expectAsShown } from '../../support/files/shown-output.js';
import { INCIDENT } from '../../support/monitor/host-path-incident.js';
import { MIB, podStats } from '../../support/monitor/pod-stats.js';
import { usageOf } from '../../support/monitor/usage-objects.js';
import { DISK, pod, reservePod, workSpec } from '../../support/objects.js';
import { snapshotOf } from '../../support/snapshot.js';
import { widest } from '../../support/text.js';
import { truth } from '../../support/truth.js';

const GIB = 1024;
const NOW = Date.parse('2026-12-25T09:00:00Z');
// A recorded node of 23.5Gi with 21.1Gi allocatable. It evicts with 3.5Gi free, and its system takes about 3Gi.
const RECORDED_NODE = truth('disk-pressure.json').node;
const RECORDED_STATS = truth('stats-summary.json').node;

const NOT_INSTALLED = {
  now: NOW,
  namespace: 'ephemeral-guard',
  unregistered: ['a', 'b'],
  webhook: 'absent',
  monitor: 'absent',
  monitorReport: 'absent',
} as const;
const release = { name: 'ephemeral-guard', namespace: 'ephemeral-guard' };
const component = {
  name: 'ephemeral-guard',
  version: '1',
  image: '',
  replicas: 1,
  ready: 1,
  isRollingOut: false,
  release,
};
const WITHOUT_MONITOR = { ...NOT_INSTALLED, unregistered: [], webhook: component };

/** Sizes are in mebibytes. */
interface PodPlan {
  name: string;
  uses?: number;
  /** What it adds in the ten seconds before the second reading, which its own figures do not show yet. */
  grows?: number;
  request?: number;
  limit?: number;
  minutesOld?: number;
  isJob?: boolean;
  hostPath?: string;
  files?: number;
}

interface NodePlan {
  name?: string;
  labels?: object;
  pods?: PodPlan[];
  other?: number;
  images?: number;
  status?: object;
  isUnread?: boolean;
}

function podObject(node: string, { name, request, limit, minutesOld = 60, isJob, hostPath }: PodPlan) {
  const sized = (size?: number) => (size === undefined ? undefined : { [DISK]: `${size}Mi` });
  const spec: any = { ...workSpec({ requests: sized(request ?? limit), limits: sized(limit) }), nodeName: node };
  if (hostPath) spec.volumes[0] = { name: spec.volumes[0].name, hostPath: { path: hostPath } };
  const owner = isJob
    ? { apiVersion: 'batch/v1', kind: 'Job', name }
    : { apiVersion: 'apps/v1', kind: 'StatefulSet', name };
  const metadata = {
    namespace: 'shop',
    uid: `${node}-${name}`,
    creationTimestamp: new Date(NOW - minutesOld * 60_000).toISOString(),
    ownerReferences: [{ ...owner, uid: name, controller: true }],
  };
  return { ...pod(`${name}-0`, spec, metadata), status: { phase: 'Running' } };
}

function summaryOf({ name = 'a', pods = [], other = 0, images = 0 }: NodePlan, isSecond: boolean) {
  const sum = (key: 'uses' | 'grows' | 'files') => pods.reduce((total, each) => total + (each[key] ?? 0), 0);
  const written = (sum('uses') + other + images + (isSecond ? sum('grows') : 0)) * MIB;
  const { fs, runtime } = RECORDED_STATS;
  const free = { availableBytes: fs.availableBytes - written, inodesFree: fs.inodesFree - sum('files') };
  const time = new Date(NOW - (isSecond ? 0 : 10_000)).toISOString();
  const imageFs = { ...runtime.imageFs, ...free, usedBytes: images * MIB + 2 * MIB };
  const stats = pods.map(({ name: podName, uses = 0, files = 5 }) => {
    const entry = podStats(`${name}-${podName}`, { app: 0 }, { work: uses });
    return { ...entry, [DISK]: { ...entry[DISK], inodesUsed: files } };
  });
  const node = { fs: { ...fs, ...free, time, usedBytes: fs.usedBytes + written }, runtime: { imageFs } };
  return { kind: 'Summary', nodeName: name, node, pods: stats };
}

function clusterOf(plans: NodePlan[], install: any = NOT_INSTALLED, more: object[] = []) {
  const nodes = plans.map(({ name = 'a', labels, status, images = 0 }) => ({
    kind: 'Node',
    metadata: { name, labels },
    status: {
      ...RECORDED_NODE.status,
      images: [{ names: ['registry.example/app:1'], sizeBytes: (images + 2) * MIB }],
      ...status,
    },
  }));
  const pods = plans.flatMap(({ name = 'a', pods = [] }) => pods.map((each) => podObject(name, each)));
  const read = plans.filter(({ isUnread }) => !isUnread);
  const readings = [false, true].flatMap((isSecond) => read.map((plan) => summaryOf(plan, isSecond)));
  return snapshotOf([...nodes, ...pods, ...more, ...readings], statusNeeds(install, undefined), { now: NOW });
}

const CONTEXT = { kubectlFlags: [], version: '1', chart: '/chart' };
const statusFor = (plans: NodePlan[], install: any = NOT_INSTALLED, more: object[] = []) =>
  statusOf(clusterOf(plans, install, more), install, CONTEXT);
const urgent = (plans: NodePlan[]) => {
  const { verdict, actions } = statusFor(plans);
  return [verdict, ...actions.filter(({ isUrgent }) => isUrgent).map(({ id }) => id)];
};
const textOf = (report: ReturnType<typeof statusOf>) =>
  statusText(report, { cluster: 'Context "test"', details: false }, PLAIN);

const WEB = { name: 'web', uses: 80, request: 100 };
const LEAKER = { name: 'leaker', uses: 4 * GIB, grows: 10 };
const JOBS = [10.6 * GIB, 3 * GIB, 3 * GIB, 3 * GIB].map((request, index) => ({
  name: `job${index}`,
  request: Math.round(request),
  isJob: true,
}));

test.each<[string, NodePlan, string[]]>([
  ['a calm node', { pods: [WEB] }, ['ok']],
  ['a small pod with no request', { pods: [{ name: 'web', uses: 400 }] }, ['ok']],
  ['a large steady pod within its request', { pods: [{ name: 'db', uses: 10 * GIB, request: 12 * GIB }] }, ['ok']],
  ['a leaker', { pods: [WEB, LEAKER] }, ['at-risk', 'leak']],
  ['a leaker behind a large request', { pods: [WEB, { ...LEAKER, request: 10 * GIB }] }, ['at-risk', 'leak']],
  ['a leaker with a limit that the node can hold', { pods: [WEB, { ...LEAKER, request: 50, limit: 8 * GIB }] }, ['ok']],
  [
    'a leaker with a limit that it cannot',
    { pods: [WEB, { ...LEAKER, request: 50, limit: 80 * GIB }] },
    ['at-risk', 'leak'],
  ],
  ['a job that is writing', { pods: [WEB, { ...LEAKER, isJob: true }] }, ['ok']],
  ['a pod at 95% of its limit', { pods: [{ name: 'web', uses: 950, limit: 1000 }] }, ['at-risk', 'limit']],
  [
    'one more job from evictions',
    { pods: [WEB, { name: 'export', uses: 9 * GIB, isJob: true }] },
    ['at-risk', 'requests'],
  ],
  ['an overpacked node', { pods: [WEB, ...JOBS] }, ['at-risk', 'reserve']],
  ['images', { pods: [WEB], images: 15 * GIB }, ['at-risk', 'images', 'disk-size']],
  [
    'a hostPath',
    { pods: [{ ...WEB, hostPath: '/var/log/x' }], other: 15 * GIB },
    ['at-risk', 'host-path', 'disk-size'],
  ],
  ['inodes', { pods: [{ ...WEB, files: 1_400_000 }] }, ['at-risk', 'inodes']],
  [
    'pods that need the whole disk',
    { pods: [{ name: 'db', uses: 15 * GIB, request: 16 * GIB }] },
    ['at-risk', 'disk-size'],
  ],
  ['a disk past its threshold', { pods: [WEB], other: 17 * GIB }, ['evicting', 'host-path', 'disk-size']],
])('%s', (_, plan, expected) => {
  expect(urgent([plan])).toEqual(expected);
});

test('the recorded incident is put down to the hostPath before the first eviction, as the README shows', () => {
  const { node, pods, summaryBefore } = INCIDENT;
  const calm = { ...node, status: { ...node.status, conditions: RECORDED_NODE.status.conditions } };
  const objects = [
    calm,
    ...pods.filter(({ status }) => status.phase === 'Running'),
    { kind: 'Summary', nodeName: node.metadata.name, ...summaryBefore },
  ];
  const report = statusOf(
    snapshotOf(objects, statusNeeds(NOT_INSTALLED, 0), { now: Date.parse(summaryBefore.node.fs.time) }),
    NOT_INSTALLED,
    CONTEXT,
  );
  const { verdict, actions } = report;
  expectAsShown(textOf(report), '../README.md', ['status']);
  expect(verdict).toBe('at-risk');
  expect(actions[0]).toMatchObject({
    id: 'host-path',
    evidence: expect.stringContaining('kube-system/filler can write to /var/hostlogs'),
  });
});

describe('a leak', () => {
  test('gets a limit and a small request, and no advice to request more', () => {
    const { actions } = statusFor([{ pods: [{ ...LEAKER, uses: 10 * GIB, grows: 30 }] }]);
    expect(actions[0].command).toMatch(
      /^kubectl set resources statefulset\/leaker -n shop -c app --limits=ephemeral-storage=4\d00Mi --requests=ephemeral-storage=50Mi$/,
    );
    expect(actions.map(({ id }) => id)).not.toContain('requests');
  });

  test('is told to keep the limit that it is about to reach', () => {
    const { verdict, actions } = statusFor([{ pods: [{ ...LEAKER, request: 50, limit: 4200 }] }]);
    expect(verdict).toBe('ok');
    expect(actions.find(({ id }) => id === 'limit')!.advice).toContain('keep the 4200Mi limit');
    expect(actions.map(({ id }) => id)).not.toContain('requests');
  });

  test('is not blamed for growth that is far below its own pace', () => {
    expect(urgent([{ pods: [{ ...LEAKER, minutesOld: 2, grows: 2 }] }])).toEqual(['ok']);
  });

  test('is looked for only where a pod could be one', () => {
    const plans = [
      { name: 'calm', pods: [WEB] },
      { name: 'old', pods: [{ ...LEAKER, uses: 600, minutesOld: 500_000 }] },
      { name: 'suspect', pods: [LEAKER] },
    ];
    expect(nodesToWatch([...clusterOf(plans).nodes.values()], NOW).map(({ name }) => name)).toEqual(['suspect']);
  });
});

describe('the reserve', () => {
  const reserveOf = (plans: NodePlan[], install?: object, more?: object[]) =>
    statusFor(plans, install, more).actions.find(({ id }) => id.startsWith('reserve'));

  test.each([
    [{}, 'add 5Gi to systemReserved.ephemeral-storage in the KubeletConfiguration'],
    [{ 'eks.amazonaws.com/nodegroup': 'p' }, 'spec.kubelet.config.systemReserved.ephemeral-storage'],
    [{ 'karpenter.sh/nodepool': 'p', 'karpenter.k8s.aws/instance-family': 'm7i' }, 'in the EC2NodeClass'],
    [{ 'node.openshift.io/os_id': 'rhcos' }, 'in a KubeletConfig'],
    [
      { 'cloud.google.com/gke-nodepool': 'p' },
      'the chart value reserve: [{"nodeSelector":{"cloud.google.com/gke-nodepool":"p"},"size":"5Gi"}]',
    ],
    [{ 'kubernetes.azure.com/agentpool': 'p' }, 'the chart value reserve'],
  ])("is given in the provider's own setting, for the labels %j", (labels, setting) => {
    expect(reserveOf([{ labels }])!.setting).toContain(setting);
  });

  test('names the pod that an overpacked node would evict first, as nodes ranks it', () => {
    expect(reserveOf([{ pods: [...JOBS, WEB] }])!.evidence).toContain('pod shop/web-0 would go first');
  });

  test('is not advised where it would take most of the node', () => {
    expect(reserveOf([{ pods: JOBS, other: 15 * GIB }])).toBeUndefined();
  });

  test('has every pool in its helm line, and counts what an entry for all nodes already holds', () => {
    const plans = [{ name: 'a' }, { name: 'b', labels: { 'karpenter.sh/nodepool': 'big' }, other: 3 * GIB }];
    expect(reserveOf(plans, WITHOUT_MONITOR)!.command).toBe(
      `helm upgrade ephemeral-guard /chart -n ephemeral-guard --reuse-values --set-json 'reserve=[{"size":"5Gi"},{"nodeSelector":{"karpenter.sh/nodepool":"big"},"size":"3Gi"}]'`,
    );
  });

  test('is taken off allocatable once it runs, in status and in nodes', () => {
    const snapshot = clusterOf([{}], WITHOUT_MONITOR, [reservePod('Running', { nodeName: 'a' })]);
    const { actions, disks } = statusOf(snapshot, WITHOUT_MONITOR, CONTEXT);
    const allocatable = Number(RECORDED_NODE.status.allocatable[DISK]) - 5 * GIB * MIB;
    expect([actions, disks.pools[0].allocatable]).toEqual([[], allocatable]);
    const [{ resources, toReserve }] = nodesReport(snapshot);
    const disk = resources.find(({ resource }) => resource === DISK)!;
    expect([Number(disk.allocatable!.units), disk.requested!.isZero, toReserve]).toEqual([allocatable, true, 0n]);
  });

  test('names the node where it is Pending', () => {
    const matchFields = [{ key: 'metadata.name', operator: 'In', values: ['b'] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } },
    };
    expect(
      reserveOf([{}, { name: 'b', pods: JOBS }], WITHOUT_MONITOR, [reservePod('Pending', { affinity })]),
    ).toMatchObject({
      id: 'reserve-pending',
      subject: 'node/b',
      command: 'kubectl delete pod job0-0 -n shop',
    });
  });

  test('is not advised again where its pod is scheduled and has not started', () => {
    expect(reserveOf([{}], WITHOUT_MONITOR, [reservePod('Pending', { nodeName: 'a' })])).toMatchObject({
      id: 'reserve-pending',
      subject: 'node/a',
      command: expect.stringMatching(/^kubectl describe pod \S+ -n ephemeral-guard$/),
    });
  });
});

test('nodes finds the same risks as status', () => {
  const snapshot = clusterOf([{ pods: [WEB, ...JOBS], other: 15 * GIB }]);
  const [{ risks }] = nodesReport(snapshot);
  expect(risks.map(({ id }) => id)).toEqual(['nearly-full', 'overcommitted']);
  expect(statusOf(snapshot, NOT_INSTALLED, CONTEXT).disks.nodes[0].risks).toEqual(risks);
});

test('what was not measured is named, and is never ok', () => {
  const notReady = { conditions: [{ type: 'Ready', status: 'Unknown' }] };
  const report = statusFor([{ pods: [WEB] }, { name: 'b', status: notReady, isUnread: true }]);
  expect(report).toMatchObject({ verdict: 'unknown', unmeasured: ['node "b" (not Ready)'] });
  expect(statusFor([]).verdict).toBe('unknown');
  const underPressure = { conditions: [{ type: 'DiskPressure', status: 'True' }] };
  expect(statusFor([{ status: underPressure, isUnread: true }])).toMatchObject({
    verdict: 'evicting',
    actions: [{ id: 'inspect', command: 'ephemeral-guard why node/a' }],
  });
});

test('a node that offers no disk is named, and a virtual one does not count as unmeasured', () => {
  const status = { allocatable: { cpu: '2' }, capacity: { cpu: '2' } };
  const report = statusFor([
    { pods: [WEB] },
    { name: 'virtual', labels: { type: 'virtual-kubelet' }, status, isUnread: true },
  ]);
  expect(report).toMatchObject({ verdict: 'ok', notes: [{ id: 'no-ephemeral-storage', names: ['virtual'] }] });
});

test('it fits one screen, however many pools are in trouble', () => {
  const troubles: NodePlan[] = [
    { pods: [LEAKER] },
    { pods: JOBS },
    { other: 17 * GIB },
    { pods: [WEB], images: 15 * GIB },
    { isUnread: true },
  ];
  const plans = Array.from({ length: 200 }, (_, index) => ({
    ...troubles[index % troubles.length],
    name: `ip-10-0-${index}-1.eu-central-1.compute.internal`,
    labels: { 'eks.amazonaws.com/nodegroup': `a-node-group-with-a-long-name-${index % 67}` },
  }));
  const text = textOf(statusFor(plans, WITHOUT_MONITOR));
  expect(text.split('\n').length).toBeLessThanOrEqual(36);
  expect(widest(text.replace(/^ *\$ .*$/gm, ''))).toBeLessThanOrEqual(100);
  expect(textOf(statusFor([{ pods: [WEB] }])).split('\n').length).toBeLessThanOrEqual(16);
});

describe('with the monitor, and no access to kubelets', () => {
  const gib = (amount: number) => amount * GIB * MIB;
  const capacity = RECORDED_STATS.fs.capacityBytes;
  function withMonitor(pods: PodPlan[], peaks: Record<string, number>, full: object) {
    const parts = { node: 'a', capacity, pods: gib(4), images: 0, other: gib(3), free: capacity - gib(7) };
    const signal = { ...parts, filesystem: 'nodefs', unit: 'bytes', room: gib(13), removable: 0, ...full };
    const monitorReport = {
      time: NOW,
      intervalMs: 30_000,
      nodes: 1,
      nodesRead: 1,
      usedBytes: 0,
      unread: [],
      writeError: '',
      unrecorded: 0,
      pools: [],
      fullestNodes: [signal],
    };
    const histories = Object.entries(peaks).map(([name, work]) =>
      usageOf(`StatefulSet/${name}`, {
        containers: { app: 0 },
        volumes: { work },
        namespace: 'shop',
        at: new Date(NOW).toISOString(),
      }),
    );
    const install: any = { ...WITHOUT_MONITOR, monitor: component, monitorReport };
    const node = { kind: 'Node', metadata: { name: 'a' }, status: RECORDED_NODE.status };
    const objects = [...histories, node, ...pods.map((each) => podObject('a', each))];
    const { verdict, actions } = statusOf(snapshotOf(objects, statusNeeds(install, 0), { now: NOW }), install, CONTEXT);
    return [verdict, ...actions.filter(({ isUrgent }) => isUrgent).map(({ id }) => id)];
  }
  const held = { ...LEAKER, request: 50, limit: 8 * GIB };

  test.each<[string, PodPlan[], Record<string, number>, object, string[]]>([
    ['a calm node', [{ ...WEB, request: 5 * GIB }], { web: 80 }, {}, ['ok']],
    [
      'a forecast, with a service that has no limit',
      [LEAKER],
      { leaker: 4 * GIB },
      { secondsLeft: 3600 },
      ['at-risk', 'leak'],
    ],
    ['a forecast that a limit will end', [held], { leaker: 4 * GIB }, { secondsLeft: 3600 }, ['ok']],
    ['a forecast with no suspect', [], {}, { secondsLeft: 3600 }, ['at-risk', 'inspect']],
    ['a peak near a limit', [{ name: 'web', limit: 5 * GIB }], { web: 4.75 * GIB }, {}, ['at-risk', 'limit']],
    [
      'a hostPath that has only just been filled',
      [{ ...WEB, hostPath: '/var/log/x' }],
      {},
      { pods: 0, other: gib(19), unmeasured: gib(16), room: gib(1) },
      ['at-risk', 'host-path'],
    ],
    ['a hostPath', [], {}, { pods: 0, other: gib(19), room: gib(1) }, ['at-risk', 'host-path']],
    [
      'what a pod has only just written',
      [],
      {},
      { pods: 0, other: gib(19), unmeasured: gib(16), room: gib(1) },
      ['at-risk', 'inspect'],
    ],
  ])('%s', (_, pods, peaks, full, expected) => {
    expect(withMonitor(pods, peaks, full)).toEqual(expected);
  });
});
