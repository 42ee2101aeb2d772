import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { startInjector } from '../../support/cluster/injector.js';
import {
  BAD_SPEC,
  container,
  cronJob,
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
import { eventually, scratchFolder } from '../../support/processes.js';
import { CONTROL_PLANE, lacks } from '../../support/programs.js';
import { register, Webhook } from '../../support/webhook/webhook.js';

const MODE = 'ephemeral-guard/mode';
const DEFAULTS = 'ephemeral-guard/defaults';
const POLICY = { mode: 'disabled' };
const NO_REQUEST =
  '[ephemeral-storage-request] container "app" has no ephemeral-storage request; set resources.requests.ephemeral-storage to 50Mi or more';
const UNSIZED =
  '[memory-emptydir-size-limit] Memory emptyDir "shm" has no sizeLimit; set emptyDir.sizeLimit to the most it must hold, such as 64Mi';

describe.skipIf(lacks(...CONTROL_PLANE))('through real kubectl', () => {
  const auditLog = join(scratchFolder(), 'audit.log');
  let plane: ControlPlane;
  let webhook: Webhook;

  async function apply(namespace: string, object: object, ...flags: string[]) {
    const { status, stderr } = await plane.kubectl(['apply', '-n', namespace, '-f', '-', ...flags], object);
    const warnings = stderr.split('\n').flatMap((line) => (line.startsWith('Warning: [') ? [line.slice(9)] : []));
    return { admitted: status === 0, warnings, stderr };
  }
  const dryRun = (namespace: string, object: object) => apply(namespace, object, '--dry-run=server');
  const SILENT = { admitted: true, warnings: [], stderr: '' };

  beforeAll(async () => {
    const auditPolicy = `${auditLog}.policy`;
    const rules = [{ level: 'Metadata', namespaces: ['audited'], resources: [{ resources: ['pods'] }] }];
    writeFileSync(auditPolicy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
    plane = await ControlPlane.start({
      apiServerFlags: [`--audit-policy-file=${auditPolicy}`, `--audit-log-path=${auditLog}`],
      users: { 'system:node:n1': ['system:nodes', 'system:masters'] },
    });
    await plane.createNamespace('enforced', { [MODE]: 'enforce' });
    await plane.createNamespace('warned', { [MODE]: 'warn' });
    await plane.createNamespace('audited', { [MODE]: 'audit' });
    await plane.createNamespace('defaulted', { [MODE]: 'enforce', [DEFAULTS]: 'enabled' });
    await plane.createNamespace('ranged', { [MODE]: 'enforce', [DEFAULTS]: 'enabled' });
    await plane.createNamespace('ranged-only', { [MODE]: 'enforce' });
    for (const namespace of ['ranged', 'ranged-only']) {
      await apply(namespace, limitRange({ type: 'Container', min: { [DISK]: '200Mi' } }));
    }
    await plane.createNamespace('misspelt', { [MODE]: 'of' });
    webhook = await Webhook.start({ policy: POLICY, kubeconfig: plane.kubeconfig });
    await register(plane, webhook);
  });

  afterAll(() => Promise.all([webhook?.stop(), plane?.stop()]));

  describe('modes', () => {
    it('enforce denies a pod and lists every error', async () => {
      const { admitted, stderr } = await apply('enforced', pod('bad', BAD_SPEC));
      expect(admitted).toBe(false);
      expect(stderr).toContain('Error from server (Forbidden)');
      expect(stderr).toContain(`denied the request: ${NO_REQUEST} (and 1 more error)\n  ${UNSIZED}\n`);
      expect(await apply('enforced', pod('good', GOOD_SPEC))).toEqual(SILENT);
    });

    it('warn admits it with both warnings, and so does a bad label that was already there', async () => {
      for (const namespace of ['warned', 'misspelt']) {
        expect(await apply(namespace, pod('bad', BAD_SPEC))).toMatchObject({
          admitted: true,
          warnings: [NO_REQUEST, UNSIZED],
        });
      }
    });

    it('audit says nothing, and records it three ways', async () => {
      expect(await apply('audited', pod('bad', BAD_SPEC))).toEqual(SILENT);
      expect(
        await webhook.metric(
          'ephemeral_guard_findings_total{rule="ephemeral-storage-request",severity="error",mode="audit"',
        ),
      ).toBe(1);
      expect(webhook.logs.filter(({ namespace }) => namespace === 'audited')).toMatchObject([
        { msg: 'would deny', owner: 'Pod/bad', rules: ['ephemeral-storage-request', 'memory-emptydir-size-limit'] },
      ]);
      await eventually(() =>
        expect(readFileSync(auditLog, 'utf8')).toContain(
          'ephemeral-guard/findings":"error [ephemeral-storage-request]',
        ),
      );
    });

    it('an unlabelled namespace is silent, and relabelling needs no restart', async () => {
      await plane.createNamespace('changing');
      expect(await dryRun('changing', pod('bad', BAD_SPEC))).toEqual(SILENT);
      for (const [label, expected] of [
        [`${MODE}=enforce`, { admitted: false }],
        [`${MODE}=warn`, { admitted: true, warnings: [NO_REQUEST, UNSIZED] }],
        [`${MODE}-`, SILENT],
      ] as const) {
        await plane.kubectlOk(['label', '--overwrite', 'namespace', 'changing', label]);
        await eventually(async () => expect(await dryRun('changing', pod('bad', BAD_SPEC))).toMatchObject(expected));
      }
    });

    it('refuses a new bad label, naming the right ones, but not one that is already there', async () => {
      const { status, stderr } = await plane.kubectl([
        'label',
        '--overwrite',
        'namespace',
        'warned',
        `${MODE}=enforced`,
      ]);
      expect(status).toBe(1);
      expect(stderr).toContain('write enforce, warn, audit or disabled (did you mean enforce?)');
      expect((await plane.kubectl(['label', 'namespace', 'misspelt', 'team=a'])).status).toBe(0);
      expect((await plane.kubectl(['label', 'namespace', 'kube-system', `${MODE}=enforce`])).stderr).toContain(
        'is excluded',
      );
    });

    it('leaves out a mirror pod only if a node creates it', async () => {
      const mirror = pod(
        'static',
        { ...BAD_SPEC, nodeName: 'n1' },
        { annotations: { 'kubernetes.io/config.mirror': 'x' } },
      );
      const create = (user) => plane.api('POST', '/api/v1/namespaces/enforced/pods?dryRun=All', mirror, user);
      expect((await create('admin')).status).toBe(403);
      expect((await create('system:node:n1')).status).toBe(201);
    });
  });

  it('gives one warning for an init container that dominates', async () => {
    const spec = {
      initContainers: [container('setup', limits('2Gi'))],
      containers: [container('app', limits('500Mi')), container('helper', limits('500Mi'))],
    };
    expect((await apply('enforced', pod('init', spec))).stderr).toBe(
      `Warning: [init-dominates-limit] init container "setup" raises the pod's ephemeral-storage limit from 1000Mi to 2Gi\n`,
    );
  });

  it('keeps many warnings whole, and counts the rest', async () => {
    const containers = Array.from({ length: 60 }, (_, index) => container(`c${index}`));
    const { warnings } = await apply('warned', pod('many', { containers }));
    expect(warnings.join('').length).toBeLessThan(2000);
    expect(warnings.at(-1)).toBe(`[ephemeral-guard] and ${61 - warnings.length} more`);
  });

  it('gives a verdict on a __proto__ key, on 1 MB of <, and on control characters', async () => {
    const volumes = [
      { name: 'csi', csi: { driver: 'example.com', volumeAttributes: JSON.parse('{"__proto__": "x"}') } },
    ];
    const odd = [
      { containers: [container('app')], volumes },
      { containers: [container('app', { env: [{ name: 'A', value: '<'.repeat(1_000_000) }] })] },
    ];
    // Sent directly, as kubectl would itself spell each < in six bytes and pass the API server's limit.
    for (const spec of odd) {
      const { body } = await plane.api('POST', '/api/v1/namespaces/enforced/pods', pod('odd', spec));
      expect(body.message).toContain(NO_REQUEST);
    }
    const spec = { ...BAD_SPEC, volumes: [{ name: 'shm', emptyDir: { medium: 'a\nb\u001b[2J\u0085' } }] };
    expect((await apply('warned', pod('odd', spec))).warnings[1]).toContain('"a\\nb\\u001b[2J\\u0085"');
  });

  describe.each([
    ['Deployment', deployment],
    ['CronJob', cronJob],
  ])('a %s', (_, workload) => {
    const bare = { containers: [container('app')] };

    it('warns at apply time that its pods will be denied', async () => {
      expect(await apply('enforced', workload('bare', bare))).toMatchObject({
        admitted: true,
        warnings: [NO_REQUEST.replace('] ', '] pods will be denied: ')],
      });
      expect((await apply('warned', workload('bare', bare))).warnings).toEqual([NO_REQUEST]);
    });

    it('is silent where a limit, a LimitRange or our defaults will fix it, and is never patched', async () => {
      expect(await apply('enforced', workload('limited', { containers: [container('app', limits('1Gi'))] }))).toEqual(
        SILENT,
      );
      expect(await apply('ranged-only', workload('bare', bare))).toEqual(SILENT);
      const object = workload('bare', bare);
      expect(await apply('defaulted', object)).toEqual(SILENT);
      expect(await plane.kubectlOk(['get', '-n', 'defaulted', object.kind, 'bare', '-o', 'json'])).not.toContain(DISK);
    });
  });

  it("counts a RuntimeClass's overhead as its pods will have it", async () => {
    const overhead = { podFixed: { [DISK]: '25Mi' } };
    await plane.apiOk('POST', '/apis/node.k8s.io/v1/runtimeclasses', {
      metadata: { name: 'heavy' },
      handler: 'h',
      overhead,
    });
    const spec = {
      runtimeClassName: 'heavy',
      containers: [container('app', limits('50Mi'))],
      volumes: [emptyDir('work', '1Gi')],
    };
    await eventually(async () => {
      const { warnings } = await dryRun('warned', pod('heavy', spec));
      expect(warnings).toEqual([expect.stringContaining('evicted at 75Mi')]);
      expect((await dryRun('warned', deployment('heavy', spec))).warnings).toEqual(warnings);
    });
  });

  describe('defaults', () => {
    const spec = {
      initContainers: [container('setup', limits('64Mi', 'memory'))],
      containers: [container('app', { ...limits('256Mi', 'memory'), ...mounts('shm', 'work') })],
      volumes: [tmpfs('shm'), emptyDir('work', '1Gi')],
    };

    async function stored(namespace: string, name: string, labels = {}) {
      expect(await apply(namespace, pod(name, spec, { labels }))).toEqual(SILENT);
      const { spec: made, metadata } = await plane.apiOk('GET', `/api/v1/namespaces/${namespace}/pods/${name}`);
      const values = [
        ...made.volumes.flatMap(({ name, emptyDir }) => (emptyDir ? [[name, emptyDir.sizeLimit]] : [])),
        ...[...made.initContainers, ...made.containers].map(({ name, resources }) => [name, resources.requests[DISK]]),
      ];
      return { ...Object.fromEntries(values), annotation: metadata.annotations['ephemeral-guard/defaulted'] };
    }

    it('are stored, and the pod passes enforcement', async () => {
      expect(await stored('defaulted', 'plain')).toEqual({
        shm: '256Mi',
        work: '1Gi',
        setup: '50Mi',
        app: '1Gi',
        annotation: 'volume/shm=256Mi, container/setup=50Mi, container/app=1Gi',
      });
    });

    it('cover a sidecar that another webhook injects before or after ours', async ({ onTestFinished }) => {
      const injector = await startInjector();
      onTestFinished(injector.stop);
      for (const inject of ['a-before', 'z-after']) {
        await apply('default', injector.configuration(inject));
        const probe = () =>
          plane.api('POST', '/api/v1/namespaces/warned/pods?dryRun=All', pod('probe', spec, { labels: { inject } }));
        await eventually(async () => (await probe()).body.spec.containers.length === 2);
      }
      expect(await stored('defaulted', 'before', { inject: 'a-before' })).toMatchObject({
        shm: '384Mi',
        'mesh-certs': '384Mi',
        app: '974Mi',
        mesh: '50Mi',
      });
      expect(await stored('defaulted', 'after', { inject: 'z-after' })).toMatchObject({
        shm: '256Mi',
        'mesh-certs': '384Mi',
        app: '1Gi',
        mesh: '50Mi',
        annotation:
          'volume/shm=256Mi, volume/mesh-certs=384Mi, container/setup=50Mi, container/app=1Gi, container/mesh=50Mi',
      });
      // Our own 50Mi would be under this LimitRange's minimum.
      for (const inject of ['a-before', 'z-after']) {
        expect(await stored('ranged', inject, { inject })).toMatchObject({ app: '200Mi', mesh: '200Mi' });
      }
    });

    it.each([
      [{ containers: null }, 'spec.containers: Required value'],
      [{ containers: [container('app', requests('-1Gi', 'memory'))] }, 'must be greater than or equal to 0'],
    ])('leave %j for the API server to refuse', async (invalid, reason) => {
      const { status, body } = await plane.api('POST', '/api/v1/namespaces/defaulted/pods', pod('invalid', invalid));
      expect([status, body.message]).toEqual([422, expect.stringContaining(reason)]);
    });
  });

  describe('what was made before enforcement', () => {
    const kubectl = (...args: string[]) => plane.kubectl(['-n', 'old', ...args]);

    beforeAll(async () => {
      await plane.createNamespace('old');
      await apply('old', pod('old', BAD_SPEC, { finalizers: ['example.com/hold'] }));
      await apply('old', deployment('old', BAD_SPEC, { finalizers: ['example.com/hold'] }));
      await plane.kubectlOk(['label', 'namespace', 'old', `${MODE}=enforce`, `${DEFAULTS}=enabled`]);
      await webhook.changePolicy({ ...POLICY, workloads: 'deny' });
      await eventually(async () => !(await dryRun('old', pod('new', BAD_SPEC))).admitted);
    });

    afterAll(() => webhook.changePolicy(POLICY));

    it('a pod can be relabelled, debugged and lose its finalizer', async () => {
      for (const args of [
        ['label', 'pod', 'old', 'a=b'],
        ['debug', 'old', '--image=busybox', '--profile=general'],
        ['delete', 'pod', 'old', '--wait=false'],
        ['patch', 'pod', 'old', '-p', '{"metadata":{"finalizers":null}}'],
      ]) {
        expect(await kubectl(...args)).toMatchObject({ status: 0 });
      }
      expect((await kubectl('get', 'pod', 'old')).stderr).toContain('NotFound');
    });

    it('under workloads: deny, a new Deployment and a new error are refused', async () => {
      expect((await apply('old', deployment('new', BAD_SPEC))).stderr).toContain(`denied the request: ${UNSIZED}`);
      // Put first, the new volume moves the old error to another path.
      const worse = { ...BAD_SPEC, volumes: [tmpfs('more'), ...BAD_SPEC.volumes] };
      const { stderr } = await apply('old', deployment('old', worse));
      expect(stderr).toContain(
        `denied the request: ${UNSIZED.replace('shm', 'more')}\n  Only errors that this update introduces`,
      );
    });

    it("a controller's ReplicaSet is not", async () => {
      const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'old', uid: '1', controller: true }];
      expect(
        (await apply('old', { ...deployment('owned', BAD_SPEC, { ownerReferences }), kind: 'ReplicaSet' })).admitted,
      ).toBe(true);
    });

    it('an old Deployment can be scaled, updated and deleted', async () => {
      for (const args of [
        ['scale', 'deployment', 'old', '--replicas=3'],
        ['patch', 'deployment', 'old', '-p', '{"spec":{"replicas":0}}'],
        ['set', 'image', 'deployment/old', 'app=registry.example/app:2'],
        ['delete', 'deployment', 'old', '--wait=false'],
        ['patch', 'deployment', 'old', '-p', '{"metadata":{"finalizers":null}}'],
      ]) {
        expect(await kubectl(...args)).toMatchObject({ status: 0 });
      }
      expect((await kubectl('get', 'deployment', 'old')).stderr).toContain('NotFound');
    });
  });
});
