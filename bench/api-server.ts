import assert from 'node:assert/strict';
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { eventually } from '../test/support/processes.js';
import { CONTROL_PLANE, installMissing } from '../test/support/programs.js';
import { configurationsFor } from '../test/support/webhook/webhook.js';
import { interleaved, median, type Measure } from './measure.js';
import { variedReview, type Workload } from './reviews.js';
import { startDoNothing, startGuard, type Server } from './servers.js';

const ROUNDS = 1000;
const REGISTRATION = '/apis/admissionregistration.k8s.io/v1';
const NAMESPACES = ['none', 'do-nothing', 'guard'] as const;

const only = (namespace: string) => ({ 'kubernetes.io/metadata.name': namespace });

/** The shipped configurations, both of them, narrowed to one namespace. */
async function registerFor(plane: ControlPlane, namespace: string, server: Server) {
  for (const configuration of configurationsFor(server)) {
    configuration.metadata.name = namespace;
    configuration.webhooks = configuration.webhooks.filter(({ namespaceSelector }: any) => namespaceSelector);
    for (const hook of configuration.webhooks) hook.namespaceSelector.matchLabels = only(namespace);
    await plane.apiOk('POST', `${REGISTRATION}/${configuration.kind.toLowerCase()}s`, configuration);
  }
}

const podFor = (workload: Workload, index: number, namespace: string) => {
  const { spec, metadata } = variedReview(workload, index).request.object;
  return { metadata: { name: metadata.name, namespace }, spec };
};

export async function measure(): Promise<Measure[]> {
  installMissing(CONTROL_PLANE);
  const plane = await ControlPlane.start();
  for (const name of NAMESPACES) {
    await plane.createNamespace(name, { 'ephemeral-guard/mode': 'enforce', 'ephemeral-guard/defaults': 'enabled' });
  }
  const [guard, doNothing] = [await startGuard({ kubeconfig: plane.kubeconfig }), await startDoNothing()];
  await registerFor(plane, 'do-nothing', doNothing);
  await registerFor(plane, 'guard', guard);

  const create = (namespace: string, object: object) =>
    plane.api('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, object);
  await eventually(async () =>
    (await create('guard', podFor('patched', 0, 'guard'))).text.includes('ephemeral-guard/defaulted'),
  );

  let index = 0;
  const timed = (namespace: string) => async () => {
    const object = podFor('passing', index++, namespace);
    const start = performance.now();
    const { status, warnings } = await create(namespace, object);
    const milliseconds = performance.now() - start;
    assert.deepEqual([status, warnings.length], [201, namespace === 'guard' ? 1 : 0]);
    return milliseconds;
  };
  const contenders = Object.fromEntries(NAMESPACES.map((namespace) => [namespace, timed(namespace)]));
  await interleaved(ROUNDS, contenders);
  const samples = await interleaved(ROUNDS, contenders);
  await Promise.all([guard.stop(), doNothing.stop(), plane.stop()]);

  const ratioOf = (namespace: string) => median(samples[namespace]!) / median(samples['do-nothing']!);
  const resultOf = (namespace: string) =>
    `${(ratioOf(namespace) * 100).toFixed(0)}% (${median(samples[namespace]!).toFixed(2)} against ${median(samples['do-nothing']!).toFixed(2)} ms)`;
  return [
    {
      name: 'Dry-run pod creation, of its time with an empty webhook',
      result: resultOf('guard'),
      target: { text: 'at most 115%', met: ratioOf('guard') <= 1.15 },
    },
    { name: 'The same with no admission control', result: resultOf('none') },
  ];
}
