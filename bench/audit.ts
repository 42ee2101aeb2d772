import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { ownedBy } from '../test/support/cluster/planted-cluster.js';
import { container, deployment } from '../test/support/objects.js';
import { CLI, Daemon, freePorts } from '../test/support/processes.js';
import { program } from '../test/support/programs.js';
import type { Shape } from './audit-stand-in.js';
import { timeCommand, type CommandSample } from './command.js';
import { inParallel } from './in-parallel.js';
import { interleaved, median, type Measure } from './measure.js';
import { RELEASE, releaseCli } from './release-build.js';

const NAMESPACES = 10;
const DEPLOYMENTS = 200;
const OLD_REVISIONS = 3;
/** Every fourth Deployment has one more container, with no request. */
const FAULTY_EVERY = 4;
const [FEW_PODS, MANY_PODS] = [2500, 10_000];
const LARGE_CLUSTERS: Record<string, Shape> = {
  'in 5,000 Deployments': { deployments: 5000, pods: 50_000 },
  'that have no owner': { deployments: 0, pods: 50_000 },
};
const ROUNDS = 3;
const RELEASE_ROUNDS = 7;

/** The pod of the webhook's benchmark, which a real API server sent. */
const { spec: SPEC } = JSON.parse(readFileSync(new URL('review.json', import.meta.url), 'utf8')).request.object;

/** Returns the ReplicaSet that owns each Deployment's pods. */
async function createWorkloads(plane: ControlPlane): Promise<any[]> {
  await inParallel(0, NAMESPACES, (index) => plane.createNamespace(`team-${index}`));
  const current: any[] = [];
  await inParallel(0, DEPLOYMENTS, async (index) => {
    const path = `/apis/apps/v1/namespaces/team-${index % NAMESPACES}`;
    const containers = [...SPEC.containers, ...(index % FAULTY_EVERY === 0 ? [container('unsized')] : [])];
    const owner = await plane.apiOk('POST', `${path}/deployments`, deployment(`app-${index}`, { ...SPEC, containers }));
    const { selector, template } = owner.spec;
    for (let revision = 0; revision <= OLD_REVISIONS; revision++) {
      current[index] = await plane.apiOk('POST', `${path}/replicasets`, {
        metadata: { name: `app-${index}-${revision}`, ...ownedBy(owner) },
        spec: { selector, template, replicas: revision < OLD_REVISIONS ? 0 : 1 },
      });
    }
  });
  return current;
}

function createPods(plane: ControlPlane, replicaSets: any[], from: number, to: number) {
  return inParallel(from, to, (index) => {
    const owner = replicaSets[index % DEPLOYMENTS];
    const { metadata, spec } = owner.spec.template;
    return plane.apiOk('POST', `/api/v1/namespaces/${owner.metadata.namespace}/pods`, {
      metadata: { ...metadata, name: `${owner.metadata.name}-${index}`, ...ownedBy(owner) },
      spec,
    });
  });
}

function audit(plane: ControlPlane, pods: number, script = [CLI]): CommandSample {
  const sample = timeCommand(process.execPath, [
    ...script,
    'audit',
    '-A',
    '-o',
    'json',
    `--kubeconfig=${plane.kubeconfig}`,
  ]);
  const { findings, summary } = JSON.parse(sample.stdout());
  const planted = findings.filter(({ subject }: any) => subject === 'unsized');
  assert.deepEqual([sample.status, summary.objects, summary.pods], [1, DEPLOYMENTS, pods]);
  assert.equal(planted.length, DEPLOYMENTS / FAULTY_EVERY);
  assert(
    planted.every((finding: any) => finding.kind === 'Deployment' && finding.pods >= Math.floor(pods / DEPLOYMENTS)),
  );
  return sample;
}

/** The objects of the first Deployment, which is a faulty one. */
async function readOriginals(plane: ControlPlane) {
  const get = (group: string, path = '') => plane.apiOk('GET', `${group}/namespaces/team-0${path}`);
  return {
    namespace: await get('/api/v1'),
    deployment: await get('/apis/apps/v1', '/deployments/app-0'),
    replicaSet: await get('/apis/apps/v1', `/replicasets/app-0-${OLD_REVISIONS}`),
    pod: await get('/api/v1', `/pods/app-0-${OLD_REVISIONS}-0`),
  };
}

/** The objects are copies of `originals`, so every pod has a finding. */
async function largeCluster(plane: ControlPlane, originals: object, name: string, shape: Shape): Promise<Measure> {
  writeFileSync(plane.file('originals.json'), JSON.stringify({ shape, ...originals }));
  const [port] = await freePorts(1);
  const script = fileURLToPath(new URL('audit-stand-in.ts', import.meta.url));
  const server = new Daemon(process.execPath, ['--import=tsx', script, `${port}`, plane.file('originals.json')]);
  try {
    await server.ready(() => server.output.includes('listening'));
    const kubeconfig = plane.kubeconfigFor('admin', { server: `http://127.0.0.1:${port}` });
    const sample = timeCommand(process.execPath, [CLI, 'audit', '-A', '-o', 'json', `--kubeconfig=${kubeconfig}`]);
    const { summary } = JSON.parse(sample.stdout());
    assert.deepEqual(
      [sample.status, summary.pods, summary.wouldDeny],
      [1, shape.pods, shape.deployments || shape.pods],
    );
    return {
      name: `audit of 50,000 pods ${name}, peak memory`,
      result: `${sample.peakMiB.toFixed(0)} MiB (${summary.errors + summary.warnings} findings)`,
      target: { text: 'under 250 MiB', met: sample.peakMiB < 250 },
    };
  } finally {
    await server.stop();
  }
}

function kubectl(plane: ControlPlane): CommandSample {
  const flags = [`--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${plane.file('kubectl-cache')}`];
  const sample = timeCommand(program('kubectl'), [...flags, 'get', 'pods', '-A', '-o', 'json']);
  assert.equal(sample.status, 0);
  return sample;
}

const middle = (samples: CommandSample[], key: 'milliseconds' | 'peakMiB') =>
  median(samples.map((sample) => sample[key]));

export async function measure(): Promise<Measure[]> {
  const plane = await ControlPlane.start();
  try {
    const replicaSets = await createWorkloads(plane);
    await createPods(plane, replicaSets, 0, FEW_PODS);
    const { few } = await interleaved(ROUNDS, { few: () => audit(plane, FEW_PODS) });
    await createPods(plane, replicaSets, FEW_PODS, MANY_PODS);
    // Timed commands block this process for so long that the API server closes its idle connections unnoticed.
    const originals = await readOriginals(plane);
    const ours = () => audit(plane, MANY_PODS);
    const { many, peer } = await interleaved(ROUNDS, { many: ours, peer: () => kubectl(plane) });
    // `audit` sets this flag itself, to save memory.
    const released = () => audit(plane, MANY_PODS, ['--heap-growing-percent=30', releaseCli()]);
    const pairs = await interleaved(RELEASE_ROUNDS, { ours, released });

    const large: Measure[] = [];
    for (const [name, shape] of Object.entries(LARGE_CLUSTERS))
      large.push(await largeCluster(plane, originals, name, shape));

    const [time, peerTime] = [middle(many, 'milliseconds'), middle(peer, 'milliseconds')];
    const ofRelease = median(pairs.ours.map((each, round) => each.milliseconds / pairs.released[round]!.milliseconds));
    const [fewPeak, manyPeak] = [middle(few, 'peakMiB'), middle(many, 'peakMiB')];
    const highest = Math.max(...many.map(({ peakMiB }) => peakMiB));
    return [
      {
        name: 'audit of 10,000 pods, against kubectl get pods -A -o json',
        result: `${(time / peerTime).toFixed(2)} times (${(time / 1000).toFixed(1)} s against ${(peerTime / 1000).toFixed(1)} s)`,
        target: { text: 'at most 1', met: time <= peerTime },
      },
      {
        name: `The same, against ${RELEASE}`,
        result: `${ofRelease.toFixed(2)} times`,
        target: { text: 'at most 1', met: ofRelease <= 1 },
      },
      {
        name: 'audit of 10,000 pods, peak memory',
        result: `${highest.toFixed(0)} MiB (kubectl: ${middle(peer, 'peakMiB').toFixed(0)} MiB)`,
        target: { text: 'under 250 MiB', met: highest < 250 },
      },
      {
        name: 'audit, peak memory with 4 times the pods and the same owners',
        result: `${(manyPeak / fewPeak).toFixed(2)} times (${manyPeak.toFixed(0)} MiB against ${fewPeak.toFixed(0)} MiB)`,
        target: { text: 'at most 1.25', met: manyPeak <= 1.25 * fewPeak },
      },
      ...large,
    ];
  } finally {
    await plane.stop();
  }
}
