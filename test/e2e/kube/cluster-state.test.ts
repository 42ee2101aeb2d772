import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { evaluate, parsePolicy } from '../../../src/index.js';
import { LABEL_OPERATORS, selects } from '../../../src/kube/label-selector.js';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { listOf, readContent } from '../../support/files/check.js';
import { REFUSAL_CASES } from '../../support/files/refusals.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { container, deployment, DISK, GOOD_SPEC, limitRange, pod, requests } from '../../support/objects.js';
import { cli, eventually } from '../../support/processes.js';
import { CONTROL_PLANE, KUBERNETES_MINOR, KUBERNETES_VERSION, lacks } from '../../support/programs.js';
import { register, Webhook } from '../../support/webhook/webhook.js';

describe.skipIf(lacks(...CONTROL_PLANE, 'kube-scheduler'))(`the model, on Kubernetes ${KUBERNETES_VERSION}`, () => {
  let plane: ControlPlane;
  let webhook: Webhook;
  const policy = parsePolicy(`kubelet: {version: "${KUBERNETES_VERSION}"}`);
  const dryRun = (namespace: string, object: object) =>
    plane.kubectl(['create', '-n', namespace, '--dry-run=server', '-f', '-'], object);

  beforeAll(async () => {
    // The plugin would taint every new node as not ready, and no kubelet is here to change that.
    plane = await ControlPlane.start({ apiServerFlags: ['--disable-admission-plugins=TaintNodesByCondition'] });
    // A version that no cluster has, so that only the cluster's own can give the right results.
    webhook = await Webhook.start({
      policy: { mode: 'disabled', kubelet: { version: '1.20' } },
      kubeconfig: plane.kubeconfig,
    });
    await register(plane, webhook);
  });
  afterAll(() => Promise.all([webhook?.stop(), plane?.stop()]));

  test.each(REFUSAL_CASES.map((each, index) => ({ ...each, index, title: each.error ?? 'valid' })))(
    'we refuse what kubectl does: $title',
    async ({ object, limits = [], index }) => {
      const namespace = `case-${index}`;
      const cluster = limits.length === 0 ? [] : [limitRange(...limits)];
      await plane.createNamespace(namespace);
      for (const range of cluster) await plane.apiOk('POST', `/api/v1/namespaces/${namespace}/limitranges`, range);
      const { errors } = await readContent(listOf(object, ...cluster), { policy });
      await eventually(async () => {
        const { status, stderr } = await dryRun(namespace, object);
        expect(status, stderr).toBe(errors.length === 0 ? 0 : 1);
      }, 5000);
    },
  );

  test('the webhook and check name the LimitRange behind a finding, for a workload and for its pod', async () => {
    await plane.createNamespace('ranged', { 'ephemeral-guard/mode': 'warn' });
    const range = { ...limitRange({ type: 'Container', default: { [DISK]: '20Mi' } }), metadata: { name: 'team' } };
    await plane.apiOk('POST', '/api/v1/namespaces/ranged/limitranges', range);
    const spec = { containers: [container('app')] };
    const [{ message }] = evaluate(pod('p', spec), { cluster: [range] }).findings;
    expect(message).toContain('LimitRange "team"');
    for (const object of [deployment('d', spec), pod('p', spec)]) {
      await eventually(async () => expect((await dryRun('ranged', object)).stderr).toContain(message));
    }
  });

  test("the webhook goes by the cluster's version", async () => {
    await plane.createNamespace('versioned', { 'ephemeral-guard/mode': 'warn' });
    const object = pod('p', { ...GOOD_SPEC, resources: { limits: { memory: '1Gi' } } });
    const { body, headers } = await plane.api('POST', '/api/v1/namespaces/versioned/pods?dryRun=All', object);
    expect(body.spec.resources !== undefined).toBe(KUBERNETES_MINOR >= 34);
    expect(String(headers.warning).includes('disk-request-ignored')).toBe(KUBERNETES_MINOR >= 34);
  });

  test('the requests that we call overflowing are those that the scheduler puts on a node too small for them', async () => {
    plane.startComponent('kube-scheduler');
    await plane.createNamespace('huge');
    const allocatable = { cpu: '1', memory: '1Gi', [DISK]: '1Gi', pods: '10' };
    await plane.apiOk('POST', '/api/v1/nodes', {
      metadata: { name: 'small' },
      status: { allocatable, capacity: allocatable },
    });
    for (const [index, sizes] of [['7Ei'], ['1e100'], ['18446744073709551616'], ['7Ei', '7Ei']].entries()) {
      const object = pod(`p${index}`, { containers: sizes.map((size, at) => container(`c${at}`, requests(size))) });
      await plane.apiOk('POST', '/api/v1/namespaces/huge/pods', object);
      const { status } = await eventually(async () => {
        const stored = await plane.apiOk('GET', `/api/v1/namespaces/huge/pods/p${index}`);
        return stored.status.conditions !== undefined && stored;
      });
      const isScheduled = status.conditions[0].status === 'True';
      expect(
        evaluate(object).findings.map(({ rule }) => rule),
        sizes.join(),
      ).toEqual(isScheduled ? ['implausible-size'] : []);
      await plane.apiOk('DELETE', `/api/v1/namespaces/huge/pods/p${index}?gracePeriodSeconds=0`);
    }
  });

  test('a selector picks the namespaces that the API server lists for it', async () => {
    const labelled: Record<string, string>[] = [{}, { a: 'x' }, { a: 'y' }, { a: '', b: 'x' }, { a: 'x', b: 'y' }];
    for (const [index, labels] of labelled.entries()) await plane.createNamespace(`s${index}`, { ...labels, set: 's' });
    const requirement = fc.record({
      key: fc.constantFrom('a', 'b'),
      operator: fc.constantFrom(...LABEL_OPERATORS),
      values: fc.subarray(['x', 'y'], { minLength: 1 }),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(requirement, { maxLength: 3 }), async (matchExpressions) => {
        const terms = matchExpressions.map(
          ({ key, operator, values }) =>
            ({ Exists: key, DoesNotExist: `!${key}` })[operator] ?? `${key} ${operator.toLowerCase()} (${values})`,
        );
        const { items } = await plane.apiOk(
          'GET',
          `/api/v1/namespaces?labelSelector=${encodeURIComponent(['set=s', ...terms].join())}`,
        );
        const ours = labelled.flatMap((labels, index) =>
          selects({ matchExpressions }, (key) => labels[key]) ? [`s${index}`] : [],
        );
        expect(ours).toEqual(items.map(({ metadata }) => metadata.name));
      }),
      fuzzRuns(100),
    );
  });

  test('check and fit both refuse a misspelt nodeSelector', async () => {
    const input = JSON.stringify(pod('p', { ...GOOD_SPEC, nodeselector: { a: 'b' } }));
    const [checked, fitted] = [
      await cli(['check', '-'], { input }),
      await cli(['fit', '-', '--aks', 'cpu=2,memory=8Gi'], { input }),
    ];
    expect([checked.status, fitted.status, fitted.stderr]).toEqual([2, 2, checked.stderr]);
    expect(checked.stderr).toContain('write nodeSelector');
  });
});
