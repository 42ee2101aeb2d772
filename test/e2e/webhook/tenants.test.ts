import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { faultsDuring, podRound, TRAFFIC_NAMESPACES } from '../../support/cluster/pod-traffic.js';
import { container, deployment, DISK, limitRange, pod } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { CONTROL_PLANE, lacks } from '../../support/programs.js';
import { register, SHIPPED_INSTALL, Webhook } from '../../support/webhook/webhook.js';

const many = <Item>(length: number, make: (index: number) => Item) => Array.from({ length }, (_, index) => make(index));
const minimal = (length: number) => ({
  containers: many(length, (index) => ({ name: `c${index.toString(36)}`, image: 'a' })),
});
const manyResources = (length: number, name = (index: number) => `example.com/r${index}`) =>
  Object.fromEntries(many(length, (index) => [name(index), '1']));

describe.skipIf(lacks(...CONTROL_PLANE))('one tenant, beside the ordinary pods of others', () => {
  let plane: ControlPlane;
  let webhook: Webhook;

  // A heap of the size that the chart gives, or less.
  const start = () =>
    Webhook.start({
      policy: { mode: 'disabled' },
      kubeconfig: plane.kubeconfig,
      env: { NODE_OPTIONS: '--max-old-space-size=96' },
    });
  const createPod = (namespace: string, spec: object) =>
    plane.api('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, pod('large', spec));
  const createDeployment = (namespace: string, spec: object) =>
    plane.api('POST', `/apis/apps/v1/namespaces/${namespace}/deployments?dryRun=All`, deployment('large', spec));
  const addLimitRange = (namespace: string, name: string, limit: object) =>
    plane.apiOk('POST', `/api/v1/namespaces/${namespace}/limitranges`, {
      ...limitRange({ type: 'Container', ...limit }),
      metadata: { name },
    });
  const harmlessly = async (action: () => Promise<void>) =>
    expect(await faultsDuring(() => podRound(plane), action)).toEqual([]);

  beforeAll(async () => {
    plane = await ControlPlane.start();
    for (const [name, labels] of Object.entries(TRAFFIC_NAMESPACES)) await plane.createNamespace(name, labels);
    for (const name of ['tenant', 'ranged', 'hoarder']) await plane.createNamespace(name, TRAFFIC_NAMESPACES.denied);
    await plane.createNamespace('lenient', TRAFFIC_NAMESPACES.warned);
    webhook = await start();
    // The benchmark measures time. Here a busy machine must not fail a call.
    await register(plane, webhook, SHIPPED_INSTALL.replaceAll(/timeoutSeconds: \d+/g, 'timeoutSeconds: 30'));
    await eventually(async () => expect(await podRound(plane)).toEqual([]));
  });
  afterAll(() => Promise.all([webhook?.stop(), plane?.stop()]));

  // With more, a busy API server can spend its own 34 s on the pod. The benchmark sends larger ones.
  it('gets a verdict on a pod of 5,000 containers, from the child process', () =>
    harmlessly(async () => {
      const { status, body } = await createPod('tenant', minimal(5000));
      expect([status, body.message]).toEqual([403, expect.stringContaining('(and 4999 more errors)')]);
      expect(await webhook.metric('ephemeral_guard_large_requests_total{result="decided"}')).toBeGreaterThan(0);
    }));

  it('has the API server try again with a large pod that found its queue full', async () => {
    const refusals = () => webhook.metric('ephemeral_guard_request_errors_total{code="429"}');
    const stalled = await Promise.all(many(66, () => webhook.stallLargeBody('tenant')));
    await eventually(async () => (await refusals()) === 1);
    const reply = createPod('tenant', { containers: [container('app', { args: ['a'.repeat(200_000)] })] });
    await eventually(async () => (await refusals()) > 1).finally(() => stalled.forEach((each) => each.destroy()));
    expect((await reply).body.message).toContain('[ephemeral-storage-request]');
  });

  it('has a pod whose review passes 20 MiB refused where the policy is enforced, and admitted unchecked elsewhere', async () => {
    // The review spells each < in six bytes, and repeats a mount's path in managedFields.
    const spec = {
      containers: [container('app', { volumeMounts: [{ name: 'v', mountPath: '<'.repeat(1_700_000) }] })],
      volumes: [{ name: 'v', emptyDir: {} }],
    };
    const refused = await createPod('tenant', spec);
    expect([refused.status, refused.body.message]).toEqual([500, expect.stringContaining('failed calling webhook')]);
    expect(await createPod('lenient', spec)).toMatchObject({ status: 201, warnings: [] });
    expect(await webhook.metric('ephemeral_guard_request_errors_total{code="413"}')).toBeGreaterThanOrEqual(2);
  });

  it('cannot multiply 10,000 LimitRange defaults by 150 or 600 containers', () =>
    harmlessly(async () => {
      await addLimitRange('ranged', 'pages', { default: manyResources(10_000, (index) => `hugepages-${index + 1}`) });
      await addLimitRange('ranged', 'wide', { default: { ...manyResources(10_000), [DISK]: '10Mi' } });
      // The server checks the first itself. The warning shows that the disk default was kept.
      for (const containers of [150, 600]) {
        await eventually(async () => {
          const { status, warnings } = await createDeployment('ranged', minimal(containers));
          expect([status, warnings.join()]).toEqual([201, expect.stringMatching(/log-budget.*disk limit of 10Mi/)]);
        });
      }
    }));

  it('cannot stop a replica from starting with many large LimitRanges', async () => {
    const wide = { default: manyResources(1500, (index) => `example.com/${'r'.repeat(55)}${index}`) };
    for (let index = 0; index < 150; index++) await addLimitRange('hoarder', `r${index}`, wide);
    await (await start()).stop();
    expect(await podRound(plane)).toEqual([]);
  });
});
