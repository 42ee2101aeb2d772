import { writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { BAD_SPEC, deployment, pod, review } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { CONTROL_PLANE, KUBERNETES_MINOR, lacks } from '../../support/programs.js';
import { wrongClock } from '../../support/webhook/webhook-clock.js';
import { register, Webhook } from '../../support/webhook/webhook.js';

const ENFORCE = { 'ephemeral-guard/mode': 'enforce' };
const POLICY = {
  mode: 'disabled',
  helpUrl: 'https://wiki.example.com/disk',
  overrides: [{ namespaceSelector: { matchLabels: { team: 'ml' } }, helpUrl: 'https://wiki.example.com/ml' }],
};
const FIRST_LINE =
  'denied the request: [ephemeral-storage-request] container "app" has no ephemeral-storage request; ' +
  'set resources.requests.ephemeral-storage to 50Mi or more (and 1 more error)';

describe.skipIf(lacks(...CONTROL_PLANE, 'kube-controller-manager'))('a denial', () => {
  let plane: ControlPlane;
  let webhook: Webhook;

  beforeAll(async () => {
    plane = await ControlPlane.start();
    await plane.createNamespace('shop', ENFORCE);
    await plane.createNamespace('ml', { ...ENFORCE, team: 'ml' });
    await plane.createNamespace('tools');
    await plane.apiOk('POST', '/api/v1/nodes', { metadata: { name: 'worker' } });
    webhook = await Webhook.start({ policy: POLICY, kubeconfig: plane.kubeconfig });
    await register(plane, webhook);
  });
  afterAll(() => Promise.all([webhook?.stop(), plane?.stop()]));

  it("shows its first error in kubectl's line for a ReplicaSet's Event, and in the Deployment's condition", async () => {
    const controllers = plane.startComponent('kube-controller-manager', ['--controllers=deployment,replicaset']);
    const web = '/apis/apps/v1/namespaces/shop/deployments';
    await plane.apiOk('POST', web, deployment('web', BAD_SPEC));
    await eventually(async () => {
      const { conditions } = (await plane.apiOk('GET', `${web}/web`)).status;
      const failure = conditions.find(({ reason }) => reason === 'FailedCreate');
      expect(failure.message.split('\n')[0]).toContain(FIRST_LINE);
    }, 120_000);
    await eventually(async () => {
      const lines = (await plane.kubectlOk(['get', 'events', '-n', 'shop'])).split('\n');
      expect(lines.find((line) => line.includes('FailedCreate'))).toContain(FIRST_LINE);
    });
    await controllers.stop();
  });

  it.each([
    ['shop', 'https://wiki.example.com/disk'],
    ['ml', 'https://wiki.example.com/ml'],
  ])('in %s ends with %s', async (namespace, url) => {
    const { body } = await plane.api('POST', `/api/v1/namespaces/${namespace}/pods`, pod('p', BAD_SPEC));
    expect(body.message.split('\n').at(-1)).toBe(`  For help, see ${url}`);
    expect(body.message).not.toContain('kubectl debug');
  });

  it('of kubectl debug node gives three ways out, and each of them works', async () => {
    const debug = (...flags: string[]) =>
      plane.kubectl(['debug', 'node/worker', '--image=busybox', '--profile=general', ...flags]);
    const admitted = { status: 0, stderr: '' };
    const { status, stderr } = await debug('-n', 'shop');
    expect(status).toBe(1);
    expect(stderr).not.toContain('tolerat');

    expect(stderr).toContain('Add -n with a namespace that does not enforce');
    expect(await debug('-n', 'tools')).toMatchObject(admitted);

    writeFileSync(plane.file('profile.json'), /--custom=FILE, where FILE holds (.*)/.exec(stderr)![1]!);
    if (KUBERNETES_MINOR >= 31)
      expect(await debug('-n', 'shop', `--custom=${plane.file('profile.json')}`)).toMatchObject(admitted);

    await plane.kubectlOk(/kubectl (label .*)/.exec(stderr)![1]!.split(' '));
    await eventually(async () => expect(await debug('-n', 'shop')).toMatchObject(admitted));
  });

  it("does not come early from a replica whose clock is past an exemption's date", async () => {
    const expires = new Date(Date.now() + 10 * 86_400_000).toISOString().slice(0, 10);
    const policy = { exemptions: [{ reason: 'migration', namespaces: ['ml'], expires }] };
    const isAllowed = async (options: object) => {
      const wrong = await Webhook.start({ policy: { ...policy, mode: 'enforce' }, env: wrongClock(100), ...options });
      const { body } = await wrong.post('validate', review(pod('p', BAD_SPEC), { namespace: 'ml' }));
      await wrong.stop();
      return body.response.allowed;
    };
    expect(await isAllowed({ kubeconfig: plane.kubeconfig })).toBe(true);
    // With no cluster it has only its own clock.
    expect(await isAllowed({})).toBe(false);
  });
});
