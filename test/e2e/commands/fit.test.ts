import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { forTestedVersion } from '../../support/arbitraries.js';
import { bindReadRole } from '../../support/cluster/cli-roles.js';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { randomContainers, randomNode, randomSpec, RUNTIME_CLASS } from '../../support/cluster/random-scheduling.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { container, DISK, limitRange, pod, requests } from '../../support/objects.js';
import { cli, eventually } from '../../support/processes.js';
import { CONTROL_PLANE, KUBERNETES_MINOR, lacks } from '../../support/programs.js';
import { register, Webhook } from '../../support/webhook/webhook.js';

const NODE_COUNT = 8;
const NAMESPACES = ['plain', 'ranged', 'defaulted'];

describe.skipIf(lacks(...CONTROL_PLANE, 'kube-scheduler'))('fit against a real kube-scheduler', () => {
  let plane: ControlPlane;
  let webhook: Webhook;

  beforeAll(async () => {
    // The plugin would taint every new node as not ready, and no kubelet is here to change that.
    const apiServerFlags = ['--disable-admission-plugins=TaintNodesByCondition'];
    plane = await ControlPlane.start({ apiServerFlags, users: { reader: [], nobody: [] } });
    plane.startComponent('kube-scheduler', ['--kube-api-qps=1000', '--kube-api-burst=1000']);
    webhook = await Webhook.start({ policy: { mode: 'disabled' }, kubeconfig: plane.kubeconfig });
    await Promise.all(['tenants', 'plain', 'ranged'].map((name) => plane.createNamespace(name)));
    await plane.createNamespace('defaulted', { 'ephemeral-guard/defaults': 'enabled' });
    const range = limitRange({ type: 'Container', defaultRequest: { [DISK]: '1200Mi' } });
    await plane.apiOk('POST', '/api/v1/namespaces/ranged/limitranges', range);
    await plane.apiOk('POST', '/apis/node.k8s.io/v1/runtimeclasses', RUNTIME_CLASS);
    await Promise.all([register(plane, webhook), bindReadRole(plane, 'reader')]);
  });

  afterAll(() => Promise.all([webhook?.stop(), plane?.stop()]));

  const podsIn = (namespace: string) => `/api/v1/namespaces/${namespace}/pods`;
  const empty = (namespace: string) => plane.apiOk('DELETE', `${podsIn(namespace)}?gracePeriodSeconds=0`);
  const fit = (user: string, items: object[], ...flags: string[]) =>
    cli(['fit', '-', `--kubeconfig=${plane.kubeconfigFor(user)}`, ...flags], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });

  /** New nodes, with pods on them that run, have finished, are being deleted or are being resized. */
  async function buildCluster(seed: number) {
    await empty('tenants');
    await plane.apiOk('DELETE', '/api/v1/nodes');
    for (const [index, { labels, spec, allocatable }] of fc
      .sample(randomNode, { seed, numRuns: NODE_COUNT, unbiased: true })
      .entries()) {
      const node = { metadata: { name: `n${index}`, labels }, spec, status: { allocatable, capacity: allocatable } };
      await plane.apiOk('POST', '/api/v1/nodes', node);
    }
    for (const [index, containers] of fc.sample(randomContainers, { seed, numRuns: 12, unbiased: true }).entries()) {
      const path = `${podsIn('tenants')}/t${index}`;
      await plane.apiOk(
        'POST',
        podsIn('tenants'),
        pod(`t${index}`, { containers, nodeName: `n${index % NODE_COUNT}` }),
      );
      const resized = { name: 'app0', allocatedResources: { cpu: '1500m' }, resources: { requests: { cpu: '1500m' } } };
      if (index % 5 === 1) await plane.apiOk('PATCH', `${path}/status`, { status: { phase: 'Succeeded' } });
      if (index % 5 === 2) await plane.apiOk('DELETE', path);
      // Older kubelets report no resources in a pod's status.
      if (index % 5 === 3 && KUBERNETES_MINOR >= 33)
        await plane.apiOk('PATCH', `${path}/status`, { status: { containerStatuses: [resized] } });
    }
  }

  /** Offers the scheduler one pod more than `fit` has room for, and waits until it has decided on each. */
  async function expectScheduled({ metadata: { name, namespace }, spec }: any, answer: any) {
    const expected = Object.fromEntries(
      answer.nodes.flatMap((node: any) => (node.copies ? [[node.name, node.copies]] : [])),
    );
    await Promise.all(
      Array.from({ length: answer.copies + 1 }, (_, copy) =>
        plane.apiOk('POST', podsIn(namespace), pod(`${name}-${copy}`, spec)),
      ),
    );
    // The scheduler may at first still count the pods of the case before, so a refusal can be overturned.
    await eventually(async () => {
      const placed: Record<string, number> = {};
      for (const { spec, status } of (await plane.apiOk('GET', podsIn(namespace))).items) {
        const outcome = spec.nodeName ?? status.conditions?.[0]?.reason ?? 'undecided';
        placed[outcome] = (placed[outcome] ?? 0) + 1;
      }
      expect(placed, `${namespace} ${JSON.stringify(spec)}`).toEqual({ ...expected, Unschedulable: 1 });
    });
    await empty(namespace);
  }

  test('every node takes exactly as many copies of each random pod as fit says', { timeout: 3_600_000 }, async () => {
    const { seed: firstSeed, numRuns } = fuzzRuns(3);
    const seen = new Set<string>();
    for (let seed = firstSeed; seed < firstSeed + numRuns; seed++) {
      await buildCluster(seed);
      const pods = fc
        .sample(randomSpec, { seed, numRuns: 24, unbiased: true })
        .map(forTestedVersion)
        .map((spec, index) => pod(`seed${seed}-${index}`, spec, { namespace: NAMESPACES[index % NAMESPACES.length] }));
      const { stdout, stderr } = await fit('reader', pods, '-o', 'json');
      expect(stderr).toBe('');
      for (const [index, answer] of JSON.parse(stdout).pods.entries()) {
        await expectScheduled(pods[index], answer);
        for (const { limitedBy, obstacles } of answer.nodes)
          seen.add(limitedBy).add(obstacles.length === 1 && obstacles[0].type);
      }
    }
    // Each of these alone decided some answer, so the sample is no easy one.
    const deciders = ['cpu', 'memory', DISK, 'pods', 'example.com/gpu', 'hugepages-2Mi'];
    expect([...seen]).toEqual(
      expect.arrayContaining([...deciders, 'cordon', 'taint', 'nodeSelector', 'nodeAffinity', 'resource']),
    );
  });

  test('the API server refuses Gt and Lt tolerations, so only unit tests cover them', async () => {
    const tolerations = [{ key: 'sla', operator: 'Gt', value: '900' }];
    const reply = await plane.api(
      'POST',
      `${podsIn('plain')}?dryRun=All`,
      pod('p', { containers: [container('app')], tolerations }),
    );
    expect(reply.status).toBe(422);
  });

  test('--nodes on what kubectl saved answers as the cluster does', async () => {
    const items = [pod('p', { containers: [container('app', requests('1Gi'))] })];
    const file = plane.file('nodes.yaml');
    writeFileSync(file, await plane.kubectlOk(['get', 'nodes,pods', '-A', '-o', 'yaml']));
    const offline = await cli(['fit', '-', '--nodes', file], { input: JSON.stringify(items[0]) });
    const live = await fit('reader', items);
    expect(live).toEqual({
      ...offline,
      stdout: `Context "test" (${plane.url}), with the built-in policy.
This cluster has ephemeral-guard installed. To use its policy, pass --installed-policy.

${offline.stdout}`,
    });
    expect(offline.stdout).toContain('Pod default/p: room for');
  });

  test('says what it may not read, and refuses a mistyped -n', async () => {
    const items = [pod('p', { containers: [container('app')] })];
    const refused = await fit('nobody', items);
    expect(refused.status).toBe(2);
    expect(refused.stderr).toContain('could not read nodes (forbidden: needs "list" cluster-wide)');
    expect(await fit('reader', items, '-n', 'rangd')).toEqual({
      status: 2,
      stdout: '',
      stderr: 'error: the cluster has no namespace "rangd"; did you mean "ranged"?\n',
    });
  });
});
