import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { emptyBucket } from '../../../src/usage/buckets.js';
import { usageObjectName, writeUsageObject } from '../../../src/usage/format.js';
import { Cluster } from '../../support/cluster/cluster.js';
import { allowRefusals } from '../../support/cluster/refusals.js';
import { MIB } from '../../support/monitor/pod-stats.js';
import { container, DISK, mounts, tmpfs, workSpec } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { truth } from '../../support/truth.js';

const DAY = 86_400_000;
const WEB = 'Deployment/web';
const recordedCase = (name: string) => truth('kubelet.json').cases.find(({ pod }: any) => pod.metadata.name === name);
const matching = (expected: object) => (status: object) => void expect(status).toMatchObject(expected);
/** After twenty readings. Steady use then causes no write until the next day. */
const hasHeldLevel = matching({ history: { service: { heldBytes: expect.any(Number) } } });

let cluster: Cluster;
beforeAll(async () => void (cluster = await new Cluster().start()));
afterEach(() => cluster.clear());
afterAll(() => cluster.stop());

async function webUsing(mebibytes: number, spec = workSpec()) {
  const kubelet = await cluster.addNode('a');
  const pod = await cluster.addPod(kubelet, 'web-1', WEB, spec);
  kubelet.use(pod, { app: 0 }, { work: mebibytes });
  return { kubelet, pod };
}

/** Stores a history with these peaks, in mebibytes by their age in days. */
function store(workload: string, peaksByAge: Record<number, number>) {
  const buckets = Object.entries(peaksByAge).map(([days, size]) => ({
    ...emptyBucket(Date.now() - Number(days) * DAY, 35 * DAY),
    peaks: { pod: BigInt(size * MIB), containers: new Map(), volumes: new Map() },
    charged: new Map([['app', BigInt(size * MIB)]]),
    smallestNode: 100n << 30n,
  }));
  const record = { namespace: cluster.namespace, workload, buckets: buckets.reverse(), proposal: undefined };
  return cluster.plane.apiOk('POST', cluster.usagesPath, writeUsageObject(record));
}

describe('an EphemeralUsage', () => {
  it('shows the peak, request, nearest limit, proposal and evictions in kubectl get', async () => {
    await webUsing(420, workSpec({ requests: { [DISK]: '50Mi' } }, '1Gi'));
    await cluster.monitor();
    await cluster.usage(WEB);
    const table = await cluster.plane.kubectlOk(['get', 'ephemeralusages', '-n', cluster.namespace]);
    expect(table.split('\n')[1]!.split(/ {2,}/).slice(0, 7)).toEqual([
      expect.stringMatching(/^deployment-web-[\da-f]{6}$/),
      ...[WEB, '420Mi', '50Mi', '41% of 1Gi (emptyDir work)', '504Mi', '0'],
    ]);
  });

  it('is written when a peak rises enough to matter, and not while use is steady or after a restart', async () => {
    const { kubelet, pod } = await webUsing(420, workSpec({}, '1Gi'));
    const first = await cluster.monitor();
    const { metadata } = await cluster.usage(WEB, hasHeldLevel);
    kubelet.use(pod, { app: 2 }, { work: 425 });
    await first.rounds(4);
    await first.stop('SIGTERM');
    await (await cluster.monitor()).rounds(4);
    expect((await cluster.usage(WEB)).metadata.resourceVersion).toBe(metadata.resourceVersion);
    kubelet.use(pod, { app: 0 }, { work: 500 });
    await cluster.usage(WEB, matching({ peak: '500Mi', proposal: { request: '600Mi' } }));
  });

  it('keeps containers and volumes apart, and does not charge a tmpfs to disk', async () => {
    const kubelet = await cluster.addNode('a');
    const spec = {
      containers: [container('proxy'), container('app', mounts('work', 'shm'))],
      volumes: [...workSpec().volumes, tmpfs('shm', '64Mi')],
    };
    const pod = await cluster.addPod(kubelet, 'web-1', WEB, spec);
    kubelet.use(pod, { proxy: 200, app: 100 }, { work: 400, shm: 48 });
    (kubelet.pods.get(pod.metadata.uid) as any)['ephemeral-storage'].usedBytes = 700 * MIB;
    await cluster.monitor();
    const { status } = await cluster.usage(WEB);
    expect(status.proposal).toMatchObject({ request: '840Mi', containers: { proxy: '240Mi', app: '600Mi' } });
    expect(status.buckets[0].volumeBytes).toEqual({ work: 400 * MIB, shm: 48 * MIB });
    expect(status.nearestLimit).toBe('75% of 64Mi (tmpfs shm)');
  });

  it('groups pods by a label, also when the policy changes while it runs', async () => {
    const kubelet = await cluster.addNode('a');
    kubelet.use(await cluster.addPod(kubelet, 'run-1', undefined, workSpec(), { 'ci.example/job': 'Build' }), {
      app: 9,
    });
    const monitor = await cluster.monitor();
    await cluster.usage('Pod/run-1');
    monitor.writePolicy({ usage: { groupByLabels: ['ci.example/job'], headroom: '100%' } });
    const { metadata } = await cluster.usage('ci.example/job=Build', matching({ proposal: { request: '19Mi' } }));
    expect(metadata.name).toMatch(/^job-build-[\da-f]{6}$/);
  });

  it('starts afresh when it is deleted, without the evicted pods that linger', async () => {
    const { kubelet, pod } = await webUsing(900);
    const monitor = await cluster.monitor();
    await cluster.usage(WEB);
    await cluster.evict(pod, recordedCase('emptydir-over-size-limit').observed.message);
    kubelet.use(await cluster.addPod(kubelet, 'web-2', WEB), { app: 0 }, { work: 100 });
    const { metadata } = await cluster.usage(WEB, matching({ peak: '1Gi', evictions: 1 }));
    await cluster.plane.apiOk('DELETE', `${cluster.usagesPath}/${metadata.name}`);
    const afresh = matching({ peak: '100Mi', evictions: 0, proposal: { request: '120Mi' } });
    await cluster.usage(WEB, afresh);
    await monitor.stop();
    await (await cluster.monitor()).rounds(3);
    afresh((await cluster.usage(WEB)).status);
  });

  it('is written once, whatever text its owner is named with and however absurd the sizes around it', async () => {
    const kubelet = await cluster.addNode('a', { allocatable: '4Ei' });
    const pod = await cluster.addPod(kubelet, 'odd', `Job/say "hi"\n${'x'.repeat(500)}`);
    kubelet.use(pod, { app: 30 }, { work: 2 ** 44 });
    const monitor = await cluster.monitor();
    await eventually(async () => (await monitor.metric('usage_objects')) === 1);
    await monitor.rounds(4);
    expect(await monitor.series('usage_writes_total')).toMatchObject({ 'result="success"': 1, 'result="failure"': 0 });
    expect(Object.values(await cluster.usages())).toMatchObject([{ status: { proposal: { request: '60Mi' } } }]);
    expect(Object.keys(await monitor.series('pod_disk_request_bytes'))[0]).toContain('"Job/say \\"hi\\"\\\\nxxx');
  });

  it('is repaired if someone spoils it, and keeps their labels', async () => {
    const { kubelet, pod } = await webUsing(420);
    const metadata = { name: usageObjectName(WEB), labels: { team: 'shop' } };
    const spoiled = { apiVersion: 'usage.ephemeral-guard/v1alpha1', kind: 'EphemeralUsage', spec: { workload: 'x' } };
    await cluster.plane.apiOk('POST', cluster.usagesPath, { ...spoiled, metadata });
    await cluster.monitor();
    await cluster.usage(WEB, matching({ peak: '420Mi' }));
    kubelet.use(pod, { app: 0 }, { work: 600 });
    expect((await cluster.usage(WEB, matching({ peak: '600Mi' }))).metadata.labels).toEqual(metadata.labels);
  });
});

describe('a stored peak', () => {
  it('outlives the monitor and the pod', async () => {
    const { kubelet, pod } = await webUsing(420);
    const first = await cluster.monitor();
    await cluster.usage(WEB, hasHeldLevel);
    await first.stop();
    await cluster.deletePod(pod);
    kubelet.use(await cluster.addPod(kubelet, 'web-2', WEB, workSpec({ requests: { [DISK]: '504Mi' } })), { app: 300 });
    await cluster.monitor();
    await cluster.usage(WEB, matching({ request: '504Mi', peak: '420Mi', proposal: { request: '504Mi' } }));
  });

  it('is never lowered by two monitors that see different nodes', async () => {
    const { kubelet, pod } = await webUsing(100);
    const other = await cluster.addNode('b', { tls: cluster.otherCertificates });
    const otherPod = await cluster.addPod(other, 'web-2', WEB);
    other.use(otherPod, { app: 50 });
    const otherCa = cluster.otherCertificates.caFile;
    const monitors = await Promise.all([cluster.monitor(), cluster.monitor({ flags: [`--kubelet-ca=${otherCa}`] })]);
    for (const size of [200, 300, 400]) {
      kubelet.use(pod, { app: 0 }, { work: size });
      other.use(otherPod, { app: size / 2 });
      const bucket = { volumeBytes: { work: size * MIB }, containerBytes: { app: (size / 2) * MIB } };
      await cluster.usage(WEB, matching({ buckets: [bucket] }));
    }
    await Promise.all(monitors.map((monitor) => monitor.rounds(23)));
    const { metadata } = await cluster.usage(WEB, matching({ peak: '400Mi' }));
    await monitors[0].rounds(5);
    expect((await cluster.usage(WEB)).metadata.resourceVersion).toBe(metadata.resourceVersion);
  });

  it('takes in what was measured while the API server was down', async () => {
    const { kubelet, pod } = await webUsing(100);
    const monitor = await cluster.monitor();
    await cluster.usage(WEB);
    await cluster.plane.stopApiServer();
    kubelet.use(pod, { app: 0 }, { work: 800 });
    await eventually(async () => (await monitor.metric('usage_writes_total', 'failure')) > 1);
    kubelet.use(pod, { app: 0 }, { work: 10 });
    // An API server refuses everyone until it has read its roles.
    allowRefusals(403);
    await cluster.plane.startApiServer();
    await cluster.usage(WEB, matching({ peak: '800Mi' }));
    expect(monitor.logs.filter(({ msg }) => msg.startsWith('cannot write'))).toHaveLength(1);
  });

  it('expires with the window, and the object goes with its last bucket', async () => {
    await store('CronJob/monthly', { 31: 700 });
    await store('Deployment/shrunk', { 10: 100, 36: 5000 });
    await store('Deployment/gone', { 36: 100 });
    await cluster.monitor();
    await cluster.usage('Deployment/shrunk', matching({ peak: '100Mi', proposal: { request: '120Mi' } }));
    await cluster.usage('CronJob/monthly', matching({ peak: '700Mi', proposal: { request: '840Mi' } }));
    await eventually(async () => !('Deployment/gone' in (await cluster.usages())));
  });

  it('gets one write for each new bucket, once it has its first level and three samples', async () => {
    await webUsing(420);
    await cluster.monitor({ policy: { usage: { window: '1m' } } });
    const first = await cluster.usage(WEB, ({ history }) => history.service.samples.length === 3);
    const buckets = first.status.buckets.length + 2;
    const { metadata } = await cluster.usage(WEB, (status) => status.buckets.length === buckets);
    expect(metadata.generation).toBe(first.metadata.generation + 2);
  });
});

describe('an eviction', () => {
  it.each([
    ['emptydir-over-size-limit', '1Gi', { cause: 'emptyDir', name: 'work', limitBytes: 1024 * MIB }],
    ['container-over-own-limit', '500Mi', { cause: 'container', name: 'app', limitBytes: 500 * MIB }],
    ['limit-on-helper-only', '50Mi', { cause: 'pod', limitBytes: 50 * MIB }],
  ])(
    'at a limit shows that a StatefulSet pod used that much, though it is deleted at once: %s',
    async (name, peak, eviction) => {
      const { pod: recorded, observed } = recordedCase(name);
      const kubelet = await cluster.addNode('a');
      const monitor = await cluster.monitor();
      const pod = await cluster.addPod(kubelet, 'db-0', 'StatefulSet/db', recorded.spec);
      await cluster.evict(pod, observed.message);
      await cluster.deletePod(pod);
      const { status } = await cluster.usage('StatefulSet/db', matching({ peak, evictions: 1 }));
      expect(status.buckets[0].evictions).toMatchObject([eviction]);
      expect(status.proposal).toBeDefined();
      const scrape = () => monitor.metric('evictions_total', 'cause="limit"');
      expect([await scrape(), await scrape()]).toEqual([0, 1]);
    },
  );

  it('is counted once by two monitors and a restarted one, also if it came while none ran', async () => {
    const { kubelet, pod } = await webUsing(420);
    const message = truth('eviction-order-1.34.json').observed.messages['flat-default'];
    const monitors = await Promise.all([cluster.monitor(), cluster.monitor()]);
    await cluster.usage(WEB);
    await cluster.evict(pod, message);
    await cluster.usage(WEB, matching({ evictions: 1 }));
    await Promise.all(monitors.map((monitor) => monitor.rounds(6).then(() => monitor.stop())));
    await cluster.evict(await cluster.addPod(kubelet, 'web-2', WEB), message);
    await (await cluster.monitor()).rounds(3);
    const { status } = await cluster.usage(WEB, ({ evictions }) => evictions > 1);
    expect(status).toMatchObject({ evictions: 2, peak: '420Mi' });
  });

  it('is stored when the monitor is stopped before its next round', async () => {
    const kubelet = await cluster.addNode('a');
    const pod = await cluster.addPod(kubelet, 'db-0', 'StatefulSet/db');
    const monitor = await cluster.monitor({ flags: ['--interval=1h'] });
    await cluster.evict(pod, recordedCase('emptydir-over-size-limit').observed.message);
    await cluster.deletePod(pod);
    await eventually(async () => (await monitor.metric('evictions_total')) === 1);
    expect(await monitor.stop('SIGTERM')).toBe(0);
    expect((await cluster.usages())['StatefulSet/db'].status.evictions).toBe(1);
  });

  it('that is a refusal to start the pod, or is over memory, teaches nothing', async () => {
    const { kubelet } = await webUsing(420);
    const monitor = await cluster.monitor();
    for (const [index, message] of [
      'Pod was rejected: The node had condition: [DiskPressure]. ',
      'The node was low on resource: memory. Threshold quantity: 100Mi, available: 90Mi. ',
    ].entries()) {
      await cluster.evict(await cluster.addPod(kubelet, `other-${index}`, 'Deployment/other'), message);
    }
    await cluster.usage(WEB);
    await monitor.rounds(3);
    expect(Object.keys(await cluster.usages())).toEqual([WEB]);
    expect(await monitor.metric('evictions_total')).toBe(0);
  });
});

describe('the proposal', () => {
  it('is capped at half the smallest node that the workload ran on, and says so', async () => {
    await webUsing(9000);
    const small = await cluster.addNode('small', { allocatable: '10Gi' });
    small.use(await cluster.addPod(small, 'web-2', WEB), { app: 9000 });
    await cluster.monitor();
    const { status } = await cluster.usage(WEB, matching({ peak: '8.79Gi', proposal: { request: '5Gi' } }));
    expect(status.notes).toEqual([
      expect.stringMatching(/needs 10800Mi, but the proposal is 5Gi: .* half of a node's usable disk/),
    ]);
  });

  it('is withheld on a node that offers no disk to request', async () => {
    const kubelet = await cluster.addNode('virtual', { allocatable: null });
    kubelet.use(await cluster.addPod(kubelet, 'web-1', WEB), { app: 100 });
    await cluster.monitor();
    const { status } = await cluster.usage(WEB);
    expect([status.proposal, status.notes]).toEqual([undefined, [expect.stringContaining('there is no proposal')]]);
  });

  it('is withheld while a ResourceQuota counts disk requests, also for a workload with no pod', async () => {
    const quotas = `/api/v1/namespaces/${cluster.namespace}/resourcequotas`;
    const { pod } = await webUsing(420);
    const monitor = await cluster.monitor();
    await cluster.usage(WEB);
    await cluster.deletePod(pod);
    await cluster.plane.apiOk('POST', quotas, { metadata: { name: 'cpu' }, spec: { hard: { 'requests.cpu': '1' } } });
    await monitor.rounds(3);
    expect((await cluster.usage(WEB)).status.proposal.request).toBe('504Mi');
    for (const key of [DISK, `requests.${DISK}`]) {
      await cluster.plane.apiOk('POST', quotas, { metadata: { name: 'disk' }, spec: { hard: { [key]: '1Gi' } } });
      const { status } = await cluster.usage(WEB, ({ proposal }) => proposal === undefined);
      expect(status).toMatchObject({ peak: '420Mi', notes: [expect.stringContaining('ResourceQuota "disk"')] });
      await cluster.plane.apiOk('DELETE', `${quotas}/disk`);
      await cluster.usage(WEB, matching({ proposal: { request: '504Mi' } }));
    }
  });

  it('leaves out one runaway replica, whose peak is still recorded', async () => {
    const { kubelet, pod } = await webUsing(100);
    for (const name of ['web-2', 'web-3', 'web-4']) kubelet.use(await cluster.addPod(kubelet, name, WEB), { app: 100 });
    const monitor = await cluster.monitor();
    await cluster.usage(WEB);
    for (const size of [150, 250, 1000, 5120]) {
      kubelet.use(pod, { app: 0 }, { work: size });
      await eventually(async () => (await monitor.metric('pod_disk_used_bytes', 'web-1')) >= size * MIB);
    }
    await monitor.rounds(8);
    const { status } = await cluster.usage(WEB, matching({ peak: '5Gi' }));
    expect(status).toMatchObject({
      proposal: { request: '120Mi' },
      notes: [expect.stringMatching(/^A pod has used 5Gi. The proposal covers that only if/)],
    });
  });
});

describe('the cap on objects', () => {
  it('drops those of finished one-off pods first, and then the longest idle, but never that of a running workload', async () => {
    const kubelet = await cluster.addNode('a');
    const run = async (name: string, owner?: string) => {
      const pod = await cluster.addPod(kubelet, name, owner);
      kubelet.use(pod, { app: 10 });
      return pod;
    };
    const stored = (...workloads: string[]) =>
      eventually(async () => expect(Object.keys(await cluster.usages()).sort()).toEqual(workloads));
    await store('CronJob/monthly', { 20: 700 });
    const monitor = await cluster.monitor({ flags: ['--max-objects-per-namespace=3'] });
    for (const name of ['first', 'second', 'third']) {
      const pod = await run(name, `Job/${name}`);
      await cluster.usage(`Job/${name}`);
      await cluster.setStatus(pod, { phase: 'Succeeded' });
    }
    await stored('CronJob/monthly', 'Job/second', 'Job/third');
    await run('a-1', 'Deployment/a');
    await run('b-1', 'Deployment/b');
    await stored('CronJob/monthly', 'Deployment/a', 'Deployment/b');
    await run('c-1', 'Deployment/c');
    await stored('Deployment/a', 'Deployment/b', 'Deployment/c');
    await run('d-1', 'Deployment/d');
    await eventually(async () => (await monitor.metric('usage_objects_refused')) === 1);
    await monitor.rounds(3);
    await stored('Deployment/a', 'Deployment/b', 'Deployment/c');
    expect(monitor.logs.filter(({ most }) => most === 3)).toMatchObject([{ namespace: cluster.namespace }]);
  });
});
