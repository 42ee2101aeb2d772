// Learning from end to end: the monitor, the webhook, and a real scheduler and controllers. Only the kubelets stand in.
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { GIB, LearningCluster, mebibytesOf, NODES, requestOf } from '../../support/cluster/learning-cluster.js';
import { container, cronJob, deployment, DISK, requests } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { CONTROL_PLANE, lacks } from '../../support/programs.js';

const LOW_ON_DISK = 'The node was low on resource: ephemeral-storage. ';
/** A level that is held for twenty readings counts in full. */
const SETTLING_ROUNDS = 22;

const specOf = (image = 'v1', rest = {}) => ({
  terminationGracePeriodSeconds: 0,
  containers: [{ ...container('app'), image }],
  ...rest,
});
const written = (size: string, rest = {}) => ({ ...specOf(), containers: [container('app', requests(size))], ...rest });

function workload(kind: string, name: string, spec: object, rest: object = {}) {
  const object = deployment(name, spec);
  return { ...object, kind, spec: { ...object.spec, ...rest } };
}

describe.skipIf(lacks(...CONTROL_PLANE, 'kube-scheduler', 'kube-controller-manager'))('on three nodes of 90Gi', () => {
  const cluster = new LearningCluster();
  const { apply: create, kubectl, running, rolledOut, proposal, podsWhere, dryRun, nextRequest } = cluster;
  const sizesOf = (pods: any[]) => [...new Set(pods.map(mebibytesOf))];

  const becomes = (owner: string, expected: string, spec?: object) =>
    eventually(async () => expect(await nextRequest(owner, spec)).toBe(expected));
  const use = (pod: any, size: number) =>
    cluster.kubelet(pod.spec.nodeName).use(pod, { [pod.spec.containers[0].name]: size });
  async function show(pods: any[], size: number) {
    for (const pod of pods) use(pod, size);
    await cluster.read(pods, size);
  }
  /** Pods with no controller behind them, which the test places itself. */
  async function replicas(owner: string, count: number, size: number) {
    const pods = [];
    for (let index = 0; index < count; index++) {
      pods.push(await cluster.addPod({ name: NODES[index % 3] }, `${owner.split('/')[1]}-${index}`, owner, specOf()));
      use(pods[index], size);
    }
    return pods;
  }

  beforeAll(() => cluster.start());
  beforeEach(() => cluster.begin());
  afterEach(() => cluster.end());
  afterAll(() => cluster.stop());

  it('a bad release is rolled back, and the good pods get what they use', async () => {
    cluster.useOf = () => 200;
    await create(
      workload('Deployment', 'web', specOf(), { replicas: 12, strategy: { rollingUpdate: { maxSurge: 2 } } }),
    );
    await running(12);
    await cluster.rounds(SETTLING_ROUNDS);
    cluster.isReady = ({ spec }) => spec.containers[0].image !== 'bad';
    cluster.useOf = ({ spec }) => (spec.containers[0].image === 'bad' ? 50 * GIB : 200);
    await kubectl('set', 'image', 'deployment/web', 'app=bad');
    const bad = await cluster.podsWhere(5, ({ spec }) => spec.nodeName && spec.containers[0].image === 'bad');
    await cluster.usage('Deployment/web', ({ peak }) => peak === '50Gi');
    for (const pod of bad.slice(0, 2)) await cluster.evict(pod, LOW_ON_DISK);
    await cluster.usage('Deployment/web', ({ evictions }) => evictions === 2);

    await kubectl('rollout', 'undo', 'deployment/web');
    await rolledOut('deployment/web');
    expect(sizesOf(await running(12))).toEqual([50, 240]);
  });

  it("a Job's bad input and its retry are one run, and a large first run is soon outvoted", async () => {
    const run = async (name: string, from: string, size: number, evictions = 0) => {
      cluster.useOf = () => size;
      await kubectl('create', 'job', name, `--from=cronjob/${from}`);
      for (let attempt = 0; attempt <= evictions; attempt++) {
        const [pod] = await running(1);
        await cluster.read([pod], size);
        await (attempt < evictions ? cluster.evict(pod, LOW_ON_DISK) : cluster.setStatus(pod, { phase: 'Succeeded' }));
      }
      await running(0);
    };
    for (const name of ['nightly', 'import']) {
      const object = cronJob(name, specOf('v1', { restartPolicy: 'Never' }));
      await create({ ...object, spec: { ...object.spec, suspend: true } });
    }
    for (const name of ['one', 'two', 'three']) await run(name, 'nightly', 300);
    await proposal('CronJob/nightly', '450Mi');
    await run('bad', 'nightly', 30 * GIB, 1);
    await cluster.usage('CronJob/nightly', ({ history }) => history.batch.succeeded === 4);
    await proposal('CronJob/nightly', '900Mi');

    await run('first', 'import', 20 * GIB);
    await proposal('CronJob/import', '40Gi');
    for (const name of ['second', 'third']) await run(name, 'import', 300);
    await proposal('CronJob/import', '900Mi');
  });

  it('two of fifty workers briefly use 8Gi, and the next rollout ends', async () => {
    cluster.useOf = () => 200;
    await create(workload('Deployment', 'web', specOf(), { replicas: 50 }));
    await cluster.spike((await running(50)).slice(0, 2), 8 * GIB);
    await kubectl('rollout', 'restart', 'deployment/web');
    await rolledOut('deployment/web');
    expect(sizesOf(await running(50))).toEqual([240]);
  });

  it.each([
    ['two of twelve briefly use 30Gi', 200, 240, 240],
    ['all twelve use 20Gi', 20 * GIB, 10 * GIB, 15 * GIB],
  ])('%s, and each node is drained in turn', async (_, usual, atLeast, atMost) => {
    cluster.useOf = () => usual;
    await create(workload('Deployment', 'web', specOf(), { replicas: 12 }));
    await cluster.spike((await running(12)).slice(0, 2), 30 * GIB);
    await cluster.admitsMoreThanFlat('Deployment/web');
    await kubectl('rollout', 'restart', 'deployment/web');
    await rolledOut('deployment/web');
    const first = sizesOf(await running(12));
    expect(Math.max(...first)).toBeGreaterThanOrEqual(atLeast);
    expect(Math.max(...first)).toBeLessThanOrEqual(atMost);
    for (const node of NODES) {
      await cluster.plane.kubectlOk(['drain', node, '--skip-wait-for-delete-timeout=1']);
      await cluster.podsWhere(12, ({ spec }) => spec.nodeName && spec.nodeName !== node);
      await cluster.plane.kubectlOk(['uncordon', node]);
    }
  });

  it('three replicas of 38Gi get through rollout after rollout', async () => {
    cluster.useOf = () => 38 * GIB;
    await create(workload('Deployment', 'web', specOf(), { replicas: 3 }));
    await running(3);
    await cluster.admitsMoreThanFlat('Deployment/web');
    for (const image of ['v2', 'v3', 'v4']) {
      await kubectl('set', 'image', 'deployment/web', `app=${image}`);
      await rolledOut('deployment/web');
      expect(Math.min(...sizesOf(await running(3)))).toBeGreaterThanOrEqual(20 * GIB);
    }
    const { status } = await cluster.usage('Deployment/web');
    expect([status.need, status.notes]).toEqual([
      '46Gi',
      [expect.stringMatching(/^It needs 46Gi, but the proposal is /)],
    ]);
    const { stdout } = await cluster.ours(['recommend', '-n', cluster.namespace]);
    expect(stdout.replace(/\s+/g, ' ')).toContain('It needs 46Gi, but the proposal is');
  });

  it('a StatefulSet on a local volume comes back on its node', async () => {
    cluster.useOf = ({ metadata }) => (metadata.name === 'db-0' ? 30 * GIB : 0);
    await cluster.addLocalVolume('data', 'a');
    await create(workload('StatefulSet', 'neighbour', written('70Gi', { nodeSelector: { name: 'a' } })));
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await create(workload('StatefulSet', 'db', specOf('v1', { volumes })));
    await running(2);
    await proposal('StatefulSet/db', '20Gi');
    await cluster.admitsMoreThanFlat('StatefulSet/db');
    await kubectl('set', 'image', 'statefulset/db', 'app=v2');
    await rolledOut('statefulset/db');
    expect(sizesOf(await running(2))).toEqual([20 * GIB, 70 * GIB]);
    expect(await cluster.monitored.series('proposal_cut_bytes', 'StatefulSet/db')).toEqual({
      [`namespace="${cluster.namespace}",workload="StatefulSet/db",reason="own-node",node="a"`]: 16 * 2 ** 30,
    });
  });

  it('two DaemonSets that each fit alone share what is left', async () => {
    cluster.useOf = ({ metadata }) => (metadata.name.startsWith('neighbour') ? 0 : 25 * GIB);
    await create(workload('StatefulSet', 'neighbour', written('50Gi', { nodeSelector: { name: 'a' } })));
    await running(1);
    for (const name of ['logs', 'scan']) await create(workload('DaemonSet', name, specOf()));
    await running(7);
    for (const name of ['logs', 'scan']) await proposal(`DaemonSet/${name}`, '20Gi');
    await eventually(async () => expect(await cluster.nextRequest('DaemonSet/logs')).toBe('20Gi'));
    await eventually(async () => expect(await cluster.nextRequest('DaemonSet/scan')).toBe('20Gi'));
    await kubectl('rollout', 'restart', 'daemonset');
    for (const name of ['logs', 'scan']) await rolledOut(`daemonset/${name}`);
    expect(sizesOf(await running(7))).toEqual([20 * GIB, 50 * GIB]);
  });

  it.each([
    ['smaller', 20, '1Gi', '10Gi'],
    ['mostly taken', 90, '85Gi', '5Gi'],
  ])('a DaemonSet gets a request that fits a %s node that joins later', async (_, gibibytes, taken, fitting) => {
    cluster.useOf = ({ spec }) => (spec.nodeName === 'late' ? 0 : 25 * GIB);
    await create(workload('DaemonSet', 'logs', specOf()));
    await becomes('DaemonSet/logs', '30Gi');
    await cluster.addUnreadyNode('late', gibibytes);
    await cluster.addPod({ name: 'late' }, 'db-0', 'StatefulSet/db', written(taken));
    await cluster.markReady('late');
    const event = await eventually(
      async () => (await cluster.events()).find(({ reason }) => reason === 'LearnedRequestUnschedulable') ?? false,
    );
    expect(event.message).toMatch(/^Node "late" has no room .* request of 30Gi.*: kubectl delete pod\/logs-/);
    await becomes('DaemonSet/logs', fitting);
    await cluster.follow(/kubectl .*/.exec(event.message)![0]);
    const [pod] = await podsWhere(1, ({ metadata, spec }) => spec.nodeName === 'late' && metadata.name !== 'db-0');
    expect(requestOf(pod)).toBe(fitting);
  });

  it('a pod with a PriorityClass preempts no pod of a team that never opted in', async () => {
    const other = await cluster.newNamespace();
    const theirs = [];
    for (const nodeName of NODES) {
      const spec = written('80Gi', { nodeName, restartPolicy: 'Never' });
      theirs.push(
        await cluster.plane.apiOk('POST', `/api/v1/namespaces/${other}/pods`, { metadata: { name: nodeName }, spec }),
      );
    }
    await cluster.plane.kubectlOk(['create', 'priorityclass', 'urgent', '--value=1000']);
    cluster.useOf = () => 30 * GIB;
    await create(workload('Deployment', 'web', specOf('v1', { priorityClassName: 'urgent' })));
    await running(1);
    await proposal('Deployment/web', '10Gi');
    await cluster.admitsMoreThanFlat('Deployment/web');
    for (const image of ['v2', 'v3']) {
      await kubectl('set', 'image', 'deployment/web', `app=${image}`);
      await rolledOut('deployment/web');
    }
    expect(sizesOf(await running(1))).toEqual([10 * GIB]);
    const { items } = await cluster.plane.apiOk('GET', `/api/v1/namespaces/${other}/pods`);
    expect(items.map(({ metadata }: any) => metadata.uid)).toEqual(theirs.map(({ metadata }) => metadata.uid));
    await cluster.plane.apiOk('DELETE', `/api/v1/namespaces/${other}/pods`);
  });

  it('a leak gets nothing learned, and the same limit from the webhook, audit, recommend and an Event', async () => {
    let size = 0;
    cluster.useOf = () => Math.min(40 * GIB, (size += 300));
    const web = workload('Deployment', 'web', specOf());
    await create(web);
    const { status } = await cluster.usage('Deployment/web', ({ leakSuspected }) => leakSuspected === true);
    expect(status.proposal).toBeUndefined();
    const advice = `fix the leak, and until then set a disk limit of ${status.leakLimit.limit}`;
    const event = await eventually(
      async () => (await cluster.events()).find(({ reason }) => reason === 'DiskLeak') ?? false,
    );
    expect(event.message).toContain(advice);
    const everywhere = async () => {
      const stored = await kubectl('get', 'deployment/web', '-o', 'json');
      const next = JSON.parse(stored);
      next.spec.template.spec.containers[0].image = 'v2';
      const applied = await cluster.plane.kubectl(['replace', '--dry-run=server', '-f', '-'], next);
      const printed = await Promise.all(
        [['audit'], ['recommend'], ['recommend', '-o', 'patch']].map((args) =>
          cluster.ours([...args, '-n', cluster.namespace]),
        ),
      );
      return [applied.stderr, ...printed.map(({ stdout }) => stdout)].map((text) => text.replace(/[\s#]+/g, ' '));
    };
    await eventually(async () => expect(await cluster.nextRequest('Deployment/web')).toBe('50Mi'));
    for (const text of await everywhere()) expect(text).toContain(advice);

    await cluster.follow(/kubectl .*/.exec(event.message)![0]);
    size = 0;
    await rolledOut('deployment/web');
    expect(sizesOf(await running(1))).toEqual([50]);
    await cluster.usage('Deployment/web', ({ leakLimit }) => leakLimit?.set === true);
    for (const text of await everywhere()) {
      expect(text).toContain(`fix the leak, and keep the ${status.leakLimit.limit} limit`);
      expect(text).not.toMatch(/at least \d+Gi|set at least|kubectl .*patch/);
    }
  });

  it('a real rise is followed and a spike is not, across a restart of the monitor', async () => {
    const sets = { single: 1, 'two-of-three': 3, evicted: 1, outlier: 3, all: 3 };
    const pods: Record<string, any[]> = {};
    for (const [name, count] of Object.entries(sets)) pods[name] = await replicas(`StatefulSet/${name}`, count, 30);
    await cluster.rounds(SETTLING_ROUNDS);

    const spiking = [...pods.single, ...pods['two-of-three'].slice(1)];
    await show(spiking, 8 * GIB);
    await show(spiking, 30);
    await cluster.evict(pods.evicted[0], 'Container app exceeded its local ephemeral storage limit "8Gi". ');
    await show([pods.outlier[0]], 8 * GIB);
    await show(pods.all, 3 * GIB);
    await cluster.rounds(SETTLING_ROUNDS);
    expect((await cluster.usage('StatefulSet/all')).status.proposal.request).toBe('3700Mi');
    await becomes('StatefulSet/all', '3700Mi');

    cluster.kubelet('b').fault = cluster.kubelet('c').fault = 500;
    await cluster.restartMonitor();
    await cluster.rounds(SETTLING_ROUNDS);
    for (const name of ['single', 'two-of-three', 'evicted', 'outlier']) {
      expect(Number.parseInt(await nextRequest(`StatefulSet/${name}`)), name).toBeLessThan(100);
      expect(await nextRequest(`StatefulSet/${name}`), name).toMatch(/Mi$/);
      expect((await cluster.usage(`StatefulSet/${name}`)).status.peak, name).toBe('8Gi');
    }
  });

  it('a written request is raised, and audit names the restart that brings it', async () => {
    cluster.useOf = () => 900;
    await create(workload('Deployment', 'web', written('50Mi')));
    await proposal('Deployment/web', '1080Mi');
    const explained = await cluster.ours(['explain', 'deploy/web', '-n', cluster.namespace]);
    expect(explained.stdout).toMatch(/The running pod requests 50Mi.*A new pod requests 1080Mi/s);
    const audit = await cluster.ours(['audit', '-n', cluster.namespace]);
    await becomes('Deployment/web', '1080Mi');
    await cluster.follow(/kubectl .*rollout restart .*/.exec(audit.stdout)![0]);
    const [raised] = await podsWhere(1, (pod) => requestOf(pod) === '1080Mi');
    expect(raised.metadata.annotations['ephemeral-guard/defaulted']).toBe(
      'container/app=1080Mi (learned; written 50Mi)',
    );
    expect(requestOf(JSON.parse(await kubectl('get', 'deployment/web', '-o', 'json')).spec.template)).toBe('50Mi');
  });

  it('a scale-up that waits for disk gets an Event, whose command undoes the learned request', async () => {
    cluster.useOf = () => 30 * GIB;
    await create(workload('Deployment', 'web', specOf()));
    await becomes('Deployment/web', '36Gi');
    await cluster.monitored.stop();
    await kubectl('scale', 'deployment/web', '--replicas=9');
    await podsWhere(9, () => true);
    await cluster.restartMonitor();
    const event = await eventually(
      async () => (await cluster.events()).find(({ reason }) => reason === 'LearnedRequestUnschedulable') ?? false,
    );
    expect(event.message).toMatch(/request of 36Gi.* Deployment\/web, which used up to 30Gi/);
    expect(await cluster.monitored.metric('learned_unschedulable_pods', 'Deployment/web')).toBe(2);
    const { stdout } = await cluster.ours(['recommend', '-n', cluster.namespace]);
    expect(stdout.replace(/\s+/g, ' ')).toContain(
      'It runs 7 pods at once, and the nodes have room for 6 at its need of 36Gi.',
    );
    await cluster.follow(/kubectl .*/.exec(event.message)![0]);
    await podsWhere(9, (pod) => pod.spec.nodeName && requestOf(pod) === '50Mi');
    await eventually(async () => (await cluster.monitored.metric('learned_unschedulable_pods')) === 0);
  });

  it('learning gives way to a quota that is added while the monitor is down', async () => {
    await replicas('StatefulSet/db', 1, 900);
    await becomes('StatefulSet/db', '1080Mi');
    await cluster.monitored.stop();
    await kubectl('create', 'quota', 'disk', `--hard=requests.${DISK}=500Mi`);
    await becomes('StatefulSet/db', '50Mi');
  });

  it("a proposal reaches a renamed container, and fits today's nodes", async () => {
    const [pod] = await replicas('StatefulSet/db', 1, 8 * GIB);
    await becomes('StatefulSet/db', '9900Mi', { containers: [container('server')] });
    await cluster.deletePod(pod);
    await cluster.addReadyNode('small', 9);
    await kubectl('delete', 'node', ...NODES);
    await becomes('StatefulSet/db', '4608Mi');
  });

  it("a proposal reaches generated Jobs, a CronJob's manual runs and Airflow's tasks", async () => {
    const ONCE = specOf('v1', { restartPolicy: 'Never' });
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { generateName: 'report-' },
      spec: { template: { spec: ONCE } },
    };
    const task = (name: string, id: string) => ({ name, labels: { dag_id: 'etl', task_id: id } });
    await create(job);
    await create(cronJob('nightly', ONCE));
    await kubectl('create', 'job', 'by-hand', '--from=cronjob/nightly');
    await cluster.plane.apiOk('POST', cluster.pods(), { metadata: task('load-1', 'load'), spec: ONCE });
    for (const pod of await running(3)) use(pod, 300);
    await eventually(async () => expect(requestOf(await dryRun(task('load-2', 'load'), ONCE))).toBe('600Mi'));
    expect(requestOf(await dryRun(task('other-1', 'other'), ONCE))).toBe('50Mi');
    await becomes('Job/report-x7k2p', '600Mi', ONCE);
    await becomes('Job/by-hand', '600Mi', ONCE);

    await create(job);
    await kubectl('create', 'job', 'once-more', '--from=cronjob/nightly');
    await podsWhere(2, (pod) => requestOf(pod) === '600Mi');
    await cluster.rounds(2);
    expect(Object.keys(await cluster.usages()).sort()).toEqual([
      'Airflow/etl/load/worker',
      'CronJob/nightly',
      'Job/report-',
    ]);
  });
});
