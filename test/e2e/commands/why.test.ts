import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { Cluster } from '../../support/cluster/cluster.js';
import { followAdvice } from '../../support/follow-advice.js';
import { CAUGHT_UP, INCIDENT, readingWith, VICTIMS } from '../../support/monitor/host-path-incident.js';
import { USAGES } from '../../support/monitor/monitor.js';
import { container, DISK, limits, mounts, pod, sized, tmpfs, workSpec } from '../../support/objects.js';
import { cli, eventually, scratchFolder } from '../../support/processes.js';
import { CONTROL_PLANE, lacks, ROOT } from '../../support/programs.js';
import { truth } from '../../support/truth.js';

const SUCCEEDED = truth('evicted-but-succeeded.json');
const EVICTED_EVENT = SUCCEEDED.events.find(({ reason }: any) => reason === 'Evicted');
const AT_SIZE_LIMIT = 'Usage of EmptyDir volume "work" exceeds the limit "120Mi". ';
const GIB = 2 ** 30;
const WEB = VICTIMS[2]!;
const INCIDENTS = `${USAGES}/diskincidents`;

describe.skipIf(lacks(...CONTROL_PLANE, 'kube-controller-manager'))('evictions', () => {
  let cluster: Cluster;
  const recordedNamespaces = [...new Set<string>(INCIDENT.pods.map(({ metadata }: any) => metadata.namespace))];

  beforeAll(async () => {
    cluster = await new Cluster().start();
    const { plane } = cluster;
    plane.startComponent('kube-controller-manager', ['--controllers=clusterrole-aggregation']);
    const items = (loadAll(readFileSync(join(ROOT, 'manifests/install.yaml'), 'utf8')) as any[]).filter(
      (object) => object?.metadata.labels?.['rbac.authorization.k8s.io/aggregate-to-view'],
    );
    await plane.kubectlOk(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items });
    for (const name of recordedNamespaces) {
      await plane.api('POST', '/api/v1/namespaces', { metadata: { name } });
      await plane.api('POST', `/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: 'default' } });
    }
    await plane.kubectlOk(['create', 'priorityclass', 'low', '--value=-10']);
    await plane.kubectlOk(['create', 'rolebinding', 'tenant', '-n', 'shop', '--clusterrole=view', '--user=tenant']);
    await plane.kubectlOk(['create', 'clusterrolebinding', 'viewer', '--clusterrole=view', '--user=viewer']);
    await eventually(() => plane.kubectlOk(['get', 'diskincidents', '--as=viewer']));
    await eventually(() => plane.kubectlOk(['get', 'pods,ephemeralusages', '-n', 'shop', '--as=tenant']));
  });

  async function deleteAll(...resources: string[]) {
    for (const namespace of [...recordedNamespaces, cluster.namespace]) {
      for (const resource of resources) {
        const root = resource === 'ephemeralusages' ? USAGES : '/api/v1';
        await cluster.plane.apiOk('DELETE', `${root}/namespaces/${namespace}/${resource}?gracePeriodSeconds=0`);
      }
    }
  }

  afterEach(async () => {
    await deleteAll('events');
    await cluster.clear();
    await deleteAll('pods', 'ephemeralusages');
    await cluster.plane.apiOk('DELETE', INCIDENTS);
  });
  afterAll(() => cluster.stop());

  const run = (line: string, kubeconfig = cluster.plane.kubeconfig) =>
    cli([
      ...line.split(' '),
      ...(line.includes(' -n ') ? [] : ['-n', cluster.namespace]),
      `--kubeconfig=${kubeconfig}`,
    ]);

  async function json(line: string, kubeconfig?: string) {
    const { status, stdout, stderr } = await run(`${line} -o json`, kubeconfig);
    if (line.startsWith('why')) expect([status, stderr]).toEqual([0, '']);
    return JSON.parse(stdout);
  }

  /** The recorded Event, about this pod and from just now. */
  function postEvent(
    { metadata: { namespace, name, uid }, spec }: any,
    message = AT_SIZE_LIMIT,
    component = 'kubelet',
    date = new Date(),
  ) {
    return cluster.plane.apiOk('POST', `/api/v1/namespaces/${namespace}/events`, {
      ...EVICTED_EVENT,
      message,
      firstTimestamp: date,
      lastTimestamp: date,
      metadata: { generateName: `${name}.` },
      involvedObject: { ...EVICTED_EVENT.involvedObject, namespace, name, uid },
      source: { component, host: spec.nodeName },
    });
  }

  /** With the recorded status of a pod that exited with 0 when it was evicted. */
  function succeed(pod: any) {
    const lastTransitionTime = new Date().toISOString();
    const conditions = SUCCEEDED.pod.status.conditions.map((each: object) => ({ ...each, lastTransitionTime }));
    return cluster.setStatus(pod, { phase: SUCCEEDED.pod.status.phase, conditions });
  }

  /** Creates the recorded pods. `withUids` gives a recorded reading the UIDs that they have now. */
  async function plantIncident() {
    const pods = new Map<string, any>();
    for (const { metadata, spec } of INCIDENT.pods) {
      const { namespace, name, labels, generateName, ownerReferences } = metadata;
      const body = { metadata: { name, labels, generateName, ownerReferences }, spec };
      pods.set(name, await cluster.plane.apiOk('POST', `/api/v1/namespaces/${namespace}/pods`, body));
    }
    const withUids = (summary: any) => ({
      ...summary,
      pods: summary.pods.map((pod: any) => ({ ...pod, podRef: pods.get(pod.podRef.name).metadata })),
    });
    async function evictAll() {
      for (const [index, { metadata, status }] of INCIDENT.evictedPods.entries()) {
        const conditions = [
          { type: 'Ready', status: 'False', lastTransitionTime: new Date(Date.now() + index * 1000) },
        ];
        const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`;
        await postEvent(pods.get(metadata.name), status.message);
        await cluster.plane.apiOk('PATCH', path, {
          status: { phase: 'Failed', reason: 'Evicted', message: status.message, conditions },
        });
      }
    }
    return { withUids, evictAll };
  }

  it('says what filled the node after the pods and their Events are gone, and gives a tenant no names', async () => {
    const kubelet = await cluster.addNode('lab-node', { recorded: INCIDENT.node });
    const { withUids, evictAll } = await plantIncident();
    function serve(summary: object) {
      const { node, pods } = withUids(summary);
      Object.assign(kubelet, { nodeStats: node, pods: new Map(pods.entries()) });
    }
    serve(INCIDENT.summaryBefore);
    const monitor = await cluster.monitor();
    await monitor.rounds(3);
    serve(INCIDENT.summaryAfter);
    await monitor.rounds(2);
    await evictAll();
    await eventually(async () => (await cluster.plane.apiOk('GET', INCIDENTS)).items[0].status.evictionCount === 3);
    serve(CAUGHT_UP);
    await eventually(async () => (await json(`why ${WEB} -n shop --as=tenant`)).disk.tippedBy.part === 'pods');
    await eventually(async () => (await cluster.plane.apiOk('GET', INCIDENTS)).items[0].status.end !== undefined);
    // A service is written once more when it has held its first level.
    await monitor.rounds(22);
    const writes = await monitor.metric('usage_writes_total');
    const { items } = await cluster.plane.apiOk('GET', INCIDENTS);
    await monitor.rounds(5);
    expect([await monitor.metric('usage_writes_total'), await monitor.metric('evictions_total')]).toEqual([writes, 3]);
    expect((await cluster.plane.apiOk('GET', INCIDENTS)).items).toEqual(items);
    await monitor.stop();
    await deleteAll('pods', 'events');

    const whole = await json(`why ${WEB} -n shop --as=viewer`);
    expect(whole).toMatchObject({
      diagnosis: { kind: 'uncharged', fix: expect.stringContaining('/var/hostlogs (pod kube-system/filler') },
      explained: { pod: WEB, node: 'lab-node', request: '50Mi' },
      proposedRequest: '1080Mi',
      disk: { signal: 'imagefs.available', tippedBy: { pod: { namespace: 'batch', name: 'export' } } },
      incident: { evicted: VICTIMS.map((name) => ({ name })) },
    });
    for (const target of ['deploy/written -n shop', 'node/lab-node']) {
      expect(await json(`why ${target}`)).toMatchObject({ diagnosis: whole.diagnosis, disk: whole.disk });
    }
    const { stdout } = await run(`why ${WEB} -n shop`);
    expect(stdout.split('\n').slice(0, 3)).toEqual([
      expect.stringMatching(new RegExp(`^Pod shop/${WEB} was evicted \\w+ ago: node lab-node ran low on disk.$`)),
      'Cause      16.5Gi of its 23.5Gi disk was charged to no pod: hostPath volumes and the system.',
      expect.stringMatching(/^Fix {8}Free that space/),
    ]);

    const tenants = await json(`why ${WEB} -n shop --as=tenant`);
    expect([tenants.diagnosis.kind, tenants.disk.parts]).toEqual(['uncharged', whole.disk.parts]);
    const readable = await cluster.plane.kubectlOk(['get', 'ephemeralusages', '-n', 'shop', '-o=json', '--as=tenant']);
    const shown = (await run(`why ${WEB} -n shop --as=tenant`)).stdout + JSON.stringify(tenants) + readable;
    expect(shown).not.toMatch(/batch|export|kube-system|filler|hostlogs|graceful|pressure-/);
    expect(await run('why node/lab-node --as=tenant')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('diskincidents'),
    });
  });

  it('without the monitor uses the Events, and the disk as it is now if the kubelet may be read', async () => {
    const { withUids, evictAll } = await plantIncident();
    const replies = { configz: INCIDENT.configz, 'stats/summary': withUids(CAUGHT_UP) };
    await cluster.addNode('lab-node', { recorded: INCIDENT.node, replies: (path) => replies[path] });
    await evictAll();
    await cluster.plane.apiOk('DELETE', `/api/v1/namespaces/shop/pods/${WEB}?gracePeriodSeconds=0`);
    const kubeconfig = cluster.kubeconfigFor('admin');
    for (const target of [`${WEB} -n shop`, 'deploy/written -n shop', 'node/lab-node']) {
      // Only an Event is left of the deleted pod, and that is no evidence about the node.
      const evicted = target.startsWith('node/') ? { pod: VICTIMS[0] } : { pod: WEB, usedAtLeast: '921648Ki' };
      expect(await json(`why ${target}`, kubeconfig)).toMatchObject({
        diagnosis: { kind: 'uncharged', cause: expect.stringContaining('is now charged to no pod') },
        evictions: expect.arrayContaining([expect.objectContaining(evicted)]),
        disk: { source: 'kubelet', tippedBy: null, hostPathWriters: [{ name: 'filler' }] },
      });
    }
    const tenants = await json(`why ${WEB} -n shop --as=tenant`, kubeconfig);
    expect(tenants).toMatchObject({ diagnosis: { kind: 'unknown' }, explained: { node: 'lab-node' }, disk: null });
  });

  it.each(['before', 'after'])(
    'counts a pod that ends as Succeeded once, if its Event comes %s that',
    async (order) => {
      const kubelet = await cluster.addNode('a');
      const pod = await cluster.addPod(kubelet, 'report-x2k4q', 'Job/report', workSpec({}, '120Mi'));
      kubelet.use(pod, { app: 0 }, { work: 50 });
      const monitor = await cluster.monitor();
      await cluster.usage('Job/report');
      for (const step of order === 'before' ? [postEvent, succeed] : [succeed, postEvent]) {
        await step(pod);
        await monitor.rounds(2);
      }
      await postEvent(pod);
      const { status } = await cluster.usage('Job/report', ({ evictions }) => evictions > 0);
      expect(status.buckets.at(-1).evictions).toMatchObject([
        { pod: 'report-x2k4q', node: 'a', cause: 'emptyDir', succeeded: true, job: 'report' },
      ]);
      const warned = async () =>
        (await cluster.events()).find(({ reason }) => reason === 'EvictedButSucceeded') ?? false;
      expect((await eventually(warned)).involvedObject).toMatchObject({ kind: 'Job', name: 'report' });
      await cluster.deletePod(pod);
      await eventually(async () => (await monitor.metric('evictions_total')) > 0);
      await monitor.rounds(2);
      expect(await monitor.metric('evictions_total')).toBe(1);
      await monitor.stop();
      await deleteAll('events');
      const { stdout } = await run('why job/report');
      expect(stdout).toContain('Raise the sizeLimit of emptyDir "work" to 240Mi.');
      expect(stdout).toContain('Job "report" may have passed without finishing');
    },
  );

  it('finds a pod that was evicted and deleted while the monitor was down, and counts it once', async () => {
    const kubelet = await cluster.addNode('a');
    const first = await cluster.addPod(kubelet, 'db-0', 'StatefulSet/db', workSpec({}, '120Mi'));
    await postEvent(first);
    await cluster.deletePod(first);
    kubelet.use(
      await cluster.addPod(kubelet, 'db-0', 'StatefulSet/db', workSpec({}, '120Mi')),
      { app: 0 },
      { work: 1 },
    );
    expect((await json('audit')).evictions).toMatchObject([{ kind: 'StatefulSet', name: 'db', pods: 1 }]);
    for (let start = 0; start < 2; start++) {
      const monitor = await cluster.monitor();
      await monitor.rounds(3);
      await monitor.stop();
    }
    expect((await cluster.usage('StatefulSet/db')).status).toMatchObject({ evictions: 1, peak: '120Mi' });
    expect((await json('why sts/db')).evictions).toHaveLength(1);
  });

  it("takes no eviction from a running pod's Event or from a drain, and opens no incident on an Event alone", async () => {
    const kubelet = await cluster.addNode('a');
    const [running, drained, ended] = await Promise.all(['a', 'b', 'c'].map((name) => cluster.addPod(kubelet, name)));
    const monitor = await cluster.monitor();
    await postEvent(running);
    await postEvent(drained, AT_SIZE_LIMIT, 'karpenter');
    await postEvent(ended, INCIDENT.evictedPods[0].status.message);
    for (const pod of [drained, ended]) await succeed(pod);
    await cluster.usage('Pod/c', ({ evictions }) => evictions === 1);
    await monitor.rounds(2);
    expect(Object.keys(await cluster.usages())).toEqual(['Pod/c']);
    expect((await cluster.plane.apiOk('GET', INCIDENTS)).items).toEqual([]);
  });

  it('takes nothing about a node from an Event, whatever date or pod it gives', async () => {
    const { withUids, evictAll } = await plantIncident();
    const replies = { configz: INCIDENT.configz, 'stats/summary': withUids(CAUGHT_UP) };
    await cluster.addNode('lab-node', { recorded: INCIDENT.node, replies: (path) => replies[path] });
    const healthy = await cluster.addNode('healthy');
    await evictAll();
    // The evictions are dated a second apart, and a date that is still ahead is read as now.
    await sleep(INCIDENT.evictedPods.length * 1000);
    const kubeconfig = cluster.kubeconfigFor('admin');
    const answers = () => Promise.all(['lab-node', 'healthy'].map((node) => json(`why node/${node}`, kubeconfig)));
    const ended = await succeed(await cluster.addPod(healthy, 'ended'));
    const before = await answers();

    const message = 'The node was low on resource: inodes. Threshold quantity: 78643, available: 5. ';
    const tomorrow = new Date(Date.now() + 86_400_000);
    for (const nodeName of ['lab-node', 'healthy']) {
      const metadata = { namespace: cluster.namespace, name: 'invented', uid: `invented-${nodeName}` };
      await postEvent({ metadata, spec: { nodeName } }, message, 'kubelet', tomorrow);
    }
    await postEvent(ended, message, 'kubelet', tomorrow);
    const after = await answers();
    expect(after.map(({ diagnosis }) => diagnosis.kind)).toEqual(['uncharged', 'none']);
    for (const key of ['diagnosis', 'explained', 'evictions']) {
      expect(after.map((answer) => answer[key])).toEqual(before.map((answer) => answer[key]));
    }
    expect((await run('why ended', kubeconfig)).stdout).toContain('Only an Event shows this eviction');
    expect(Date.parse((await json('why invented', kubeconfig)).explained.time)).toBeLessThan(Date.now());
  });

  it('suspects a pod with a local volume, with the monitor and without', async () => {
    const kubelet = await cluster.addNode('lab-node', { recorded: INCIDENT.node });
    const path = '/opt/local-path-provisioner/data';
    await cluster.plane.apiOk('POST', '/api/v1/persistentvolumes', {
      metadata: { name: 'local' },
      spec: {
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        hostPath: { path },
        claimRef: { namespace: cluster.namespace, name: 'data' },
      },
    });
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    const spec = { containers: [container('app', mounts('data'))], volumes };
    kubelet.use(await cluster.addPod(kubelet, 'db-0', 'StatefulSet/db', spec), { app: 1 });
    kubelet.nodeStats = INCIDENT.summaryAfter.node;
    const kubeconfig = cluster.kubeconfigFor('admin');
    const suspects = [{ name: 'db-0', paths: [path] }];
    expect((await json('why node/lab-node', kubeconfig)).disk).toMatchObject({
      source: 'kubelet',
      hostPathWriters: suspects,
    });
    expect((await run('nodes lab-node', kubeconfig)).stdout).toContain(path);

    await cluster.monitor();
    await cluster.evict(await cluster.addPod(kubelet, 'web-1'), INCIDENT.evictedPods[0].status.message);
    await eventually(async () => {
      expect((await json('why node/lab-node')).disk).toMatchObject({ source: 'incident', hostPathWriters: suspects });
    });
  });

  it('sizes a pool for its Pending pods, and never as large enough after it has run out', async () => {
    const kubelet = await cluster.addNode('lab-node', { recorded: INCIDENT.node });
    kubelet.nodeStats = readingWith({ hostPath: -14 * GIB }).node;
    const monitor = await cluster.monitor();
    const size = (name: string) => monitor.metric('pool_disk_bytes', `size="${name}"`);
    await eventually(async () => (await size('needed')) > 0);
    const capacity = await size('capacity');
    expect(await size('needed')).toBeLessThan(capacity / 2);

    const victim = await cluster.addPod(kubelet, 'web-1');
    await cluster.deletePod(
      await cluster.evict(victim, INCIDENT.evictedPods[0].status.message.replace(/Container .*/, '')),
    );
    await eventually(async () => (await size('needed')) > capacity);

    const spec = workSpec({ requests: { [DISK]: '40Gi' } });
    const pending = await cluster.plane.apiOk('POST', cluster.pods(), { metadata: { name: 'large' }, spec });
    const message = `0/1 nodes are available: 1 Insufficient ${DISK}.`;
    await cluster.setStatus(pending, { conditions: [{ type: 'PodScheduled', status: 'False', message }] });
    await eventually(async () => (await size('needed')) > 40 * GIB);
    await cluster.deletePod(pending);
    await monitor.rounds(3);
    expect(await size('needed')).toBeGreaterThan(40 * GIB);
  });

  it('with no target groups the evictions by cause, in the namespaces that the user may see', async () => {
    const { evictAll } = await plantIncident();
    await evictAll();
    for (const name of ['web-1', 'web-2']) {
      await cluster.evict(
        await cluster.addPod({ name: 'a' }, name, 'Deployment/web', workSpec({}, '120Mi')),
        AT_SIZE_LIMIT,
      );
    }
    const whole = await cli(['why', `--kubeconfig=${cluster.plane.kubeconfig}`]);
    expect(whole.status).toBe(0);
    expect(whole.stdout).toMatch(/^Found 5 evictions in the cluster\./);
    expect(whole.stdout).toMatch(
      /The node ran low on disk: 3 pods\n {2}node\/lab-node +3 pods.*\n {2}Next: .* why node\/lab-node/,
    );
    expect(whole.stdout).toMatch(/limit of its own: 2 pods\n.*Deployment\/web +2 pods.*emptyDir work limit 120Mi/);
    expect((await json('why')).groups).toMatchObject([{ cause: 'emptyDir', pods: 2 }]);

    const kubeconfig = join(scratchFolder(), 'kubeconfig');
    writeFileSync(kubeconfig, readFileSync(cluster.plane.kubeconfig));
    await cluster.plane.kubectlOk([
      'config',
      'set-context',
      '--current',
      '--namespace=shop',
      `--kubeconfig=${kubeconfig}`,
    ]);
    const tenants = await cli(['why', '--as=tenant', `--kubeconfig=${kubeconfig}`]);
    expect([tenants.status, tenants.stdout]).toEqual([
      0,
      expect.stringMatching(/^Found \d evictions? in namespace "shop"/),
    ]);
    expect(tenants.stdout).not.toContain('Deployment/web');
    expect((await run('why -n shoq')).stderr).toContain('has no namespace "shoq"');
  });

  it('gives advice after which check is silent, and explain predicts no eviction', async () => {
    const spec = workSpec(sized('100Mi', '1100Mi').resources, '1Gi');
    await cluster.evict(
      await cluster.addPod({ name: 'a' }, 'web-1', 'Deployment/web', spec),
      AT_SIZE_LIMIT.replace('120Mi', '1Gi'),
    );
    const { fix } = (await json('why web-1')).diagnosis;
    expect(fix).toContain('sizeLimit of emptyDir "work" to 2100Mi');
    const file = join(scratchFolder(), 'pod.json');
    writeFileSync(file, JSON.stringify(pod('web', followAdvice(spec, fix))));
    expect(JSON.parse((await cli(['check', file, '-o=json'])).stdout).findings).toEqual([]);
    expect((await cli(['explain', file, '--use', 'volume/work=2100Mi'])).stdout).toMatch(/not evicted/i);
  });

  it("takes the size in the kubelet's message for the peak of a workload with no history", async () => {
    const kubelet = await cluster.addNode('a');
    await cluster.monitor();
    const message = INCIDENT.evictedPods[2].status.message.replace('921648Ki', '9Gi');
    await cluster.evict(await cluster.addPod(kubelet, 'web-1', 'Deployment/web'), message);
    await cluster.usage('Deployment/web', ({ peak }) => peak === '9Gi');
    expect((await json('why web-1')).explained).toMatchObject({
      usedAtLeast: '9Gi',
      requestSource: expect.any(String),
    });
  });

  it('shows a Succeeded pod as evicted in audit, explain and recommend', async () => {
    const pod = await cluster.addPod({ name: 'a' }, 'report-x2k4q', 'Job/report', workSpec({}, '120Mi'));
    await succeed(await cluster.addPod({ name: 'a' }, 'report-zz9zz', 'Job/report', workSpec({}, '120Mi')));
    await Promise.all([postEvent(pod), postEvent(pod), succeed(pod)]);
    expect((await json('audit')).evictions).toMatchObject([{ name: 'report', pods: 1, passedJob: 'report' }]);
    for (const line of ['audit', 'explain pod/report-x2k4q']) {
      expect((await run(line)).stdout).toContain('Job "report" may have passed without finishing');
    }
    expect((await run('recommend')).stdout).toContain('1 pod was recently evicted');
  });

  it('keeps the pods that the kubelet refused apart from the one that it evicted', async () => {
    const labels = { app: 'web' };
    const deployment = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: workSpec() } };
    const path = `/apis/apps/v1/namespaces/${cluster.namespace}/replicasets`;
    const { metadata } = await cluster.plane.apiOk('POST', path, { metadata: { name: 'web' }, spec: deployment });
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: metadata.uid, controller: true },
    ];
    const add = (name: string, more = {}) =>
      cluster.plane.apiOk('POST', cluster.pods(), {
        metadata: { name, labels, ownerReferences },
        spec: { ...workSpec(), nodeName: 'a', ...more },
      });
    const evicted = await cluster.evict(await add('web-real'), INCIDENT.evictedPods[2].status.message);
    for (let index = 0; index < 24; index++) {
      const tolerations = index === 0 ? [{ operator: 'Exists' }] : [];
      await cluster.setStatus(await add(`web-${index}`, { tolerations }), INCIDENT.rejectedPod.status);
    }
    const { stdout } = await run('explain rs/web');
    expect(stdout.match(/Pod \S+ was evicted|refused to start \d+ pods/g)).toEqual([
      'Pod web-real was evicted',
      'refused to start 24 pods',
    ]);
    const { explained, evictions, refusals } = await json('why rs/web');
    expect([explained.pod, evictions.length, refusals.length]).toEqual(['web-real', 1, 24]);
    expect((await json('why web-0')).diagnosis.fix).toContain('Remove its toleration');
    expect((await json('why web-1')).diagnosis).toMatchObject({
      kind: 'refused',
      next: expect.stringContaining('why node/a'),
    });

    const saved = join(scratchFolder(), 'pod.json');
    writeFileSync(saved, JSON.stringify(evicted));
    expect((await cli(['explain', saved])).stdout).toMatch(/Pod web-real was evicted\n {2}The node was low on/);
  });

  it('gives the change for each kind of limit, and none once it has been made', async () => {
    const sidecar = { containers: [container('app'), container('proxy', limits('50Mi'))] };
    const cases = [
      ['a', sidecar, 'Pod ephemeral local storage usage exceeds the total limit of containers 50Mi. '],
      [
        'b',
        { containers: [container('app', limits('500Mi'))] },
        'Container app exceeded its local ephemeral storage limit "500Mi". ',
      ],
      [
        'c',
        { containers: [container('app', limits('400m'))] },
        'Pod ephemeral local storage usage exceeds the total limit of containers 400m. ',
      ],
      ['d', workSpec({}, '120Mi'), AT_SIZE_LIMIT],
      ['e', workSpec(), 'The node was low on resource: memory. Threshold quantity: 100Mi, available: 90Mi. '],
    ] as const;
    for (const [name, spec, message] of cases) {
      await cluster.evict(await cluster.addPod({ name: 'a' }, `${name}-1`, `Deployment/${name}`, spec), message);
    }
    await cluster.addPod({ name: 'a' }, 'd-2', 'Deployment/d', workSpec({}, '1Gi'));
    const diagnoses = [];
    for (const [name] of cases) diagnoses.push((await json(`why deploy/${name}`)).diagnosis);
    expect(diagnoses).toMatchObject([
      {
        cause: expect.stringContaining('set by container "proxy", which also caps container "app"'),
        fix: expect.stringContaining(`${DISK} limit of container "app" to 100Mi`),
      },
      { fix: expect.stringMatching(new RegExp(`${DISK} limit of container "app" to 1000Mi.*lower bound`)) },
      { fix: expect.stringContaining('correct its unit') },
      { fix: 'None is needed: its newest pod already has 1Gi.' },
      { kind: 'not-disk', fix: null },
    ]);
  });

  it('explains an eviction that version 0.1.0 stored, which has no name and no node', async () => {
    const text = readFileSync(join(ROOT, 'test/released/1ebc1c8/ephemeral-usage.json'), 'utf8');
    const yesterday = new Date(Date.now() - 86_400_000 - 60_000).toISOString();
    await cluster.plane.apiOk('POST', cluster.usagesPath, JSON.parse(text.replace(/\d{4}-[\d-]+T[\d:]+Z/g, yesterday)));
    const { stdout } = await run('why deploy/web');
    expect(stdout).toMatch(
      /^A pod of Deployment\/web was evicted 1d ago from its node.\n.*passed its sizeLimit of 200Mi/,
    );
  });

  it('tells a pod that was not evicted from a name that nothing knows', async () => {
    const spec = { containers: [container('app', mounts('shm'))], volumes: [tmpfs('shm', '1Gi')] };
    const pod = await cluster.addPod({ name: 'a' }, 'web-x2k4q', 'Deployment/web', spec);
    expect((await json('why web-x2k4q')).diagnosis.kind).toBe('none');
    const lastState = { terminated: { reason: 'OOMKilled', exitCode: 137 } };
    await cluster.setStatus(pod, {
      containerStatuses: [{ name: 'app', image: 'app', imageID: '', ready: false, restartCount: 1, lastState }],
    });
    expect((await run('why web-x2k4q')).stdout).toMatch(/^Found no eviction.*\n.*OOMKilled.*Memory emptyDir "shm"/);
    for (const [line, error] of [
      ['why web-x2k4', 'did you mean "web-x2k4q"?'],
      ['why web', 'did you mean "deployment/web"?'],
      ['why deploy/none', 'has no deployment "none"'],
      ['why node/none', 'has no node "none"'],
      ['why web -n shoq', 'has no namespace "shoq"'],
      ['why shop/web', 'give the namespace with -n'],
    ]) {
      expect(await run(line!)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(error!) });
    }
    expect(await run('why web-x2k4q --as=tenant')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('partial'),
    });
  });

  it('deletes a DiskIncident that has left the window', async () => {
    for (const [name, days] of [
      ['old', 36],
      ['recent', 34],
    ] as const) {
      const time = new Date(Date.now() - days * 86_400_000);
      const object = { metadata: { name }, spec: { node: 'a' }, status: { start: time, end: time } };
      await cluster.plane.apiOk('POST', INCIDENTS, {
        apiVersion: 'usage.ephemeral-guard/v1alpha1',
        kind: 'DiskIncident',
        ...object,
      });
    }
    await (await cluster.monitor()).rounds(3);
    await eventually(async () => {
      expect((await cluster.plane.apiOk('GET', INCIDENTS)).items).toMatchObject([{ metadata: { name: 'recent' } }]);
    });
  });
});
