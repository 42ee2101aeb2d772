import assert from 'node:assert/strict';
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { eventually } from '../test/support/processes.js';
import { CONTROL_PLANE, installMissing } from '../test/support/programs.js';
import { bucketOf, installUsageCrd, proposalOf, usageObject, usagesIn } from '../test/support/webhook/webhook-usage.js';
import type { Webhook } from '../test/support/webhook/webhook.js';
import { requestFile } from './load.js';
import type { Measure } from './measure.js';
import { variedReview, type Workload } from './reviews.js';
import { ENFORCING, memoryMiB, startGuard } from './servers.js';
import { copiesOf, sideBySide } from './side-by-side.js';

const NAMESPACES = 50;
const USAGE_OBJECTS = 10_000;
const EXEMPTIONS = 5000;
const VARIANTS = 500;
const BUCKET_HOURS = 84;

const indexes = (length: number) => Array.from({ length }, (_, index) => index);
const namespaceOf = (index: number) => `team-${index % NAMESPACES}`;

/** A pod of the Deployment `app-INDEX`. */
function reviewOf(workload: Workload, index: number) {
  const review = variedReview(workload, index, namespaceOf(index));
  const { metadata, spec } = review.request.object;
  spec.containers[1].name = 'logs';
  metadata.labels['pod-template-hash'] = '5d8f';
  metadata.ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `app-${index}-5d8f`, controller: true },
  ];
  return review;
}

/** The throughput of `loaded` against that of `plain`, on the same requests. */
async function throughput(name: string, workload: Workload, loaded: Webhook[], plain: Webhook[]): Promise<Measure> {
  const file = requestFile(indexes(VARIANTS).map((index) => ['/validate', reviewOf(workload, index)]));
  const { ratio, result } = await sideBySide(loaded, plain, file);
  return {
    name: `${name}: requests, of those with none`,
    result,
    target: { text: 'at least 95%', met: ratio >= 0.95 },
  };
}

/** A full window of buckets with falling peaks, so that the webhook can merge none of them. */
function historyOf(index: number) {
  const buckets = indexes(10).map((age) => {
    const bucket = bucketOf(100 + (index % 50) + age, 1 + age * BUCKET_HOURS);
    const logs = (45 + age) << 20;
    const [containerBytes, chargedBytes] = [bucket.containerBytes, bucket.chargedBytes].map((app) => ({
      ...app,
      logs,
    }));
    return { ...bucket, containerBytes, chargedBytes, volumeBytes: { work: logs }, smallestNodeBytes: 2 ** 36 };
  });
  return usageObject(`Deployment/app-${index}`, { buckets: buckets.toReversed(), proposal: proposalOf('200Mi') });
}

async function measureUsage(): Promise<Measure[]> {
  installMissing(CONTROL_PLANE);
  const plane = await ControlPlane.start();
  await installUsageCrd(plane);
  for (const index of indexes(NAMESPACES)) await plane.createNamespace(namespaceOf(index));
  for (let first = 0; first < USAGE_OBJECTS; first += NAMESPACES) {
    const create = (index: number) => plane.apiOk('POST', usagesIn(namespaceOf(index)), historyOf(index));
    await Promise.all(indexes(NAMESPACES).map((offset) => create(first + offset)));
  }
  const { kubeconfig } = plane;
  const plain = await copiesOf(() => startGuard({ kubeconfig }));
  const loaded = await copiesOf(async () => {
    const guard = await startGuard({ kubeconfig, flags: ['--watch-usage'] });
    await eventually(async () => (await guard.metric('ephemeral_guard_usage_objects')) === USAGE_OBJECTS);
    return guard;
  });
  // The sample denied pod lacks a request for "logs", whose fix shows that its history is found.
  const denial = async (guard: Webhook) => (await guard.post('validate', reviewOf('denied', 7))).body.response;
  const [measured, flat] = [await denial(loaded[0]!), await denial(plain[0]!)];
  assert.notEqual(measured.status.message, flat.status.message);

  const name = '10,000 EphemeralUsage objects';
  const speed = await throughput(name, 'passing', loaded, plain);
  const peak = (server: Webhook) => memoryMiB(server, 'VmHWM');
  const [ours, base] = [Math.max(...loaded.map(peak)), Math.min(...plain.map(peak))];
  await Promise.all([...loaded, ...plain, plane].map((server) => server.stop()));
  const result = `${(ours - base).toFixed(0)} MiB (${ours.toFixed(0)} against ${base.toFixed(0)})`;
  return [
    speed,
    { name: `${name}: added peak memory`, result, target: { text: 'at most 25 MiB', met: ours - base <= 25 } },
  ];
}

/** Each namespace has a hundred, for other workloads than those measured, so both servers give the same denial. */
async function measureExemptions(): Promise<Measure> {
  const exemptions = indexes(EXEMPTIONS).map((index) => ({
    reason: 'older than the policy',
    namespaces: [namespaceOf(index)],
    workloads: [`Deployment/app-${VARIANTS + index}`],
    rules: ['ephemeral-storage-request', 'memory-emptydir-size-limit'],
    expires: '2100-01-01',
  }));
  const loaded = await copiesOf(() => startGuard({ policy: { ...ENFORCING, exemptions } }));
  const plain = await copiesOf(startGuard);
  const isAllowed = async (index: number) =>
    (await loaded[0]!.post('validate', reviewOf('denied', index))).body.response.allowed;
  assert.deepEqual([await isAllowed(0), await isAllowed(VARIANTS)], [false, true]);
  const speed = await throughput('5,000 exemptions', 'denied', loaded, plain);
  await Promise.all([...loaded, ...plain].map((server) => server.stop()));
  return speed;
}

export async function measure(): Promise<Measure[]> {
  return [...(await measureUsage()), await measureExemptions()];
}
