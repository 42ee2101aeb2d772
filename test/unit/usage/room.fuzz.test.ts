// What bounds a wrong need. The monitor and admission are the real code, and the scheduler picks any node that fits.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fitToNodes } from '../../../src/usage/room/fit.js';
import type { RoomWorkload } from '../../../src/usage/room/loads.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { GIB, ModelCluster, type ModelWorkload } from '../../support/monitor/model-cluster.js';

const nodes = fc.array(fc.record({ size: fc.constantFrom(20, 50, 90), pool: fc.constantFrom('a', 'a', 'b') }), {
  minLength: 1,
  maxLength: 5,
});

const workloads = (written: fc.Arbitrary<number | undefined>): fc.Arbitrary<ModelWorkload[]> =>
  fc.array(
    fc.record({
      kind: fc.constantFrom('Deployment', 'Deployment', 'StatefulSet', 'DaemonSet', 'Job'),
      replicas: fc.integer({ min: 1, max: 6 }),
      use: fc.oneof(fc.nat(3 * GIB), fc.nat(60 * GIB)),
      written,
      priority: fc.constantFrom(0, 0, 0, 1000),
      pool: fc.constantFrom(undefined, undefined, 'a'),
      hasSidecar: fc.boolean(),
    }),
    { minLength: 1, maxLength: 7 },
  );
const anyWritten = fc.option(fc.integer({ min: 1, max: 40 * GIB }), { nil: undefined, freq: 2 });
const smallWritten = fc.option(fc.integer({ min: 1, max: 100 }), { nil: undefined, freq: 2 });
const choices = fc.infiniteStream(fc.nat());

it.each([
  ['after each', true],
  ['only before them', false],
])(
  "recreating services' pods in any order leaves none Pending and preempts none, with a round %s",
  (_, roundsBetween) => {
    let raised = 0;
    const property = fc.property(nodes, workloads(anyWritten), choices, (sizes, all, random) => {
      const cluster = new ModelCluster(sizes, all, random).round();
      for (let step = 0; step < 2 * cluster.pods.size; step++) {
        const pod = cluster.pick([...cluster.pods].filter(({ workload }) => workload.kind !== 'Job'));
        if (pod === undefined) return;
        cluster.remove(pod);
        // With no round to see where pods have moved to, the promise is for their own nodes.
        const next = cluster.create(
          pod.workload,
          roundsBetween && pod.workload.kind === 'Deployment' ? undefined : pod.node,
        );
        expect(next).toBeDefined();
        if (next!.request > pod.request) raised++;
        if (roundsBetween) cluster.round();
      }
    });
    fc.assert(property, fuzzRuns(roundsBetween ? 60 : 200));
    expect(raised).toBeGreaterThan(50);
  },
);

it('a rollout that could start an extra pod with nothing learned gets to its end', () => {
  const property = fc.property(nodes, workloads(anyWritten), choices, (sizes, all, random) => {
    const cluster = new ModelCluster(sizes, all, random);
    const workload = cluster.pick(all.filter(({ kind }) => kind === 'Deployment'));
    const trial = workload && cluster.create(workload);
    fc.pre(trial !== undefined);
    cluster.remove(trial!).round();
    // Others take what they are offered first.
    for (const pod of [...cluster.pods].filter((each) => each.workload !== workload && each.workload.kind !== 'Job')) {
      cluster.remove(pod).create(pod.workload, pod.node);
    }
    for (const old of [...cluster.pods].filter((pod) => pod.workload === workload)) {
      expect(cluster.create(workload!)).toBeDefined();
      cluster.remove(old);
    }
  });
  fc.assert(property, fuzzRuns(200));
});

it("the Deployments' pods of any one drained node fit on the others", () => {
  const property = fc.property(nodes, workloads(smallWritten), choices, (sizes, all, random) => {
    const cluster = new ModelCluster(sizes, all, random).round();
    for (const pod of [...cluster.pods].filter(({ workload }) => workload.kind !== 'Job')) {
      cluster.remove(pod).create(pod.workload, pod.node);
    }
    const drained = cluster.pick(cluster.nodes)!;
    const moving = [...drained.pods].filter(({ workload }) => workload.kind === 'Deployment');
    drained.isCordoned = true;
    fc.pre(moving.length > 0 && moving.every(({ workload }) => cluster.nodesFor(workload).length > 0));
    while (moving.length > 0) {
      const [pod] = moving.splice(moving.indexOf(cluster.pick(moving)!), 1);
      expect(cluster.remove(pod).create(pod.workload)).toBeDefined();
    }
  });
  fc.assert(property, fuzzRuns(200));
});

it('a steady cluster causes no writes, but for one when a service has held its first level', () => {
  const property = fc.property(nodes, workloads(anyWritten), choices, (sizes, all, random) => {
    const cluster = new ModelCluster(sizes, all, random).round();
    const firstWrites = cluster.writes;
    for (let round = 2; round < 20; round++) cluster.round();
    expect(cluster.writes).toBe(firstWrites);
    const { writes } = cluster.round();
    expect(writes - firstWrites).toBeLessThanOrEqual(all.filter(({ kind }) => kind !== 'Job').length);
    for (let round = 0; round < 25; round++) cluster.round();
    expect(cluster.restartMonitor().round().writes).toBe(writes);
  });
  fc.assert(property, fuzzRuns(30));
});

it('room shrinks at once, and grows only after twenty rounds', () => {
  const web = { kind: 'StatefulSet', replicas: 1, use: 20 * GIB };
  const large = { kind: 'StatefulSet', replicas: 0, use: 0, written: 80 * GIB };
  const cluster = new ModelCluster([{ size: 90, pool: 'a' }], [web, large]).round();
  expect(cluster.nextRequest(web)).toBe(24 * GIB);
  const neighbour = cluster.create(large)!;
  expect(cluster.round().nextRequest(web)).toBe(10 * GIB);
  cluster.remove(neighbour);
  for (let round = 0; round < 19; round++) expect(cluster.round().nextRequest(web)).toBe(10 * GIB);
  expect(cluster.round().nextRequest(web)).toBe(24 * GIB);
});

it('a workload that moves to a pool of larger nodes is no longer cut to the old ones', () => {
  const workload = { kind: 'Deployment', replicas: 1, use: 30 * GIB, pool: 'a' };
  const sizes = [40, 40, 500, 500].map((size) => ({ size, pool: size === 40 ? 'a' : 'b' }));
  const cluster = new ModelCluster(sizes, [workload]).round();
  expect(cluster.nextRequest(workload)).toBe(20 * GIB);
  const [old] = cluster.pods;
  cluster.create(Object.assign(workload, { pool: 'b' }));
  cluster.remove(old);
  for (let round = 0; round < 25; round++) cluster.round();
  expect(cluster.nextRequest(workload)).toBe(36 * GIB);
});

it('a Job whose priority is below zero is not cut as if it could preempt its own pods', () => {
  const job = { kind: 'Job', replicas: 2, use: 10 * GIB, priority: -10 };
  const cluster = new ModelCluster([{ size: 90, pool: 'a' }], [job]);
  for (let pod = 0; pod < 8; pod++) cluster.round().create(job, undefined, true);
  expect(cluster.nextRequest(job)).toBe(20 * GIB);
});

it('looks at each pod no more often in a cluster that is ten times as large, even where every need is cut', () => {
  const readsPerPod = (count: number) => {
    let reads = 0;
    const mayRunOn = () => true;
    const all = Array.from({ length: count * 6 }, (): RoomWorkload => {
      return {
        kind: 'deployment',
        unlearned: 0,
        wanted: 20 * 2 ** 30,
        canPreempt: false,
        expectedNewPods: 1,
        mayRunOn,
      };
    });
    const podOf = (place: number) => ({
      request: 0,
      get workload() {
        reads++;
        return all[place % all.length];
      },
    });
    const cluster = Array.from({ length: count }, (_, node) => ({
      allocatable: 90 * 2 ** 30,
      isSchedulable: true,
      pods: Array.from({ length: 30 }, (_, index) => podOf(node * 30 + index)),
    }));
    expect(fitToNodes(cluster, all).size).toBe(all.length);
    return reads / count / 30;
  };
  expect(readsPerPod(1000)).toBeLessThanOrEqual(1.1 * readsPerPod(100));
});
