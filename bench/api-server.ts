import assert from 'node:assert/strict';
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { eventually } from '../test/support/processes.js';
import { CONTROL_PLANE, installMissing } from '../test/support/programs.js';
import { configurationsFor } from '../test/support/webhook/webhook.js';
import { interleaved, median, type Measure } from './measure.js';
import { RELEASE } from './release-build.js';
import { variedReview, type Workload } from './reviews.js';
import { startDoNothing, startGuard, startRelease, type Server } from './servers.js';

const ROUNDS = 2000;
const REGISTRATION = '/apis/admissionregistration.k8s.io/v1';
const NAMESPACES = ['none', 'do-nothing', 'guard', 'release', 'policy'] as const;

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
  const release = await startRelease({ kubeconfig: plane.kubeconfig });
  await registerFor(plane, 'release', release);
  await registerFor(plane, 'guard', guard);
  await plane.kubectlOk([
    'apply',
    '-f',
    new URL('../examples/validating-admission-policy.yaml', import.meta.url).pathname,
  ]);
  await plane.kubectlOk(['label', 'namespace', 'policy', 'scratch-space=declared']);

  const create = (namespace: string, object: object) =>
    plane.api('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, object);
  await eventually(async () => (await create('policy', podFor('denied', 0, 'policy'))).status === 422);
  await eventually(async () =>
    (await create('guard', podFor('patched', 0, 'guard'))).text.includes('ephemeral-guard/defaulted'),
  );

  let index = 0;
  const timed = (namespace: string) => async () => {
    const object = podFor('passing', index++, namespace);
    const start = performance.now();
    const { status, warnings } = await create(namespace, object);
    const milliseconds = performance.now() - start;
    assert.deepEqual([status, warnings.length], [201, ['guard', 'release'].includes(namespace) ? 1 : 0]);
    return milliseconds;
  };
  const contenders = Object.fromEntries(NAMESPACES.map((namespace) => [namespace, timed(namespace)]));
  await interleaved(ROUNDS, contenders);
  const samples = await interleaved(ROUNDS, contenders);
  await Promise.all([guard.stop(), release.stop(), doNothing.stop(), plane.stop()]);

  const ratioOf = (namespace: string) => median(samples[namespace]!) / median(samples['do-nothing']!);
  const resultOf = (namespace: string) =>
    `${(ratioOf(namespace) * 100).toFixed(0)}% (${median(samples[namespace]!).toFixed(2)} against ${median(samples['do-nothing']!).toFixed(2)} ms)`;
  return [
    {
      name: "Dry-run pod creation, of the do-nothing webhook's time",
      result: resultOf('guard'),
      target: { text: 'at most 110%', met: ratioOf('guard') <= 1.1 },
    },
    {
      name: `The same with ${RELEASE}`,
      result: resultOf('release'),
      target: { text: 'no less than ours', met: ratioOf('guard') <= ratioOf('release') },
    },
    { name: 'The same with a ValidatingAdmissionPolicy instead', result: resultOf('policy') },
    { name: 'The same with no admission control', result: resultOf('none') },
  ];
}
