import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ControlPlane } from '../test/support/cluster/control-plane.js';
import { installAccount, installCrd, USAGES, type Monitor } from '../test/support/monitor/monitor.js';
import { inParallel } from './in-parallel.js';
import type { Measure } from './measure.js';
import {
  Fleet,
  historyOf,
  INTERVAL_SECONDS,
  mean,
  namespaceOf,
  podAt,
  PODS_PER_NODE,
  REPLICAS,
  warmUp,
  watchInterval,
  watchIntervals,
  WORKLOADS_PER_NAMESPACE,
  type Interval,
} from './monitor-fleet.js';
import { memoryMiB } from './servers.js';

const NODES = 500;
const PODS = NODES * PODS_PER_NODE;
const WORKLOADS = PODS / REPLICAS;
const STEADY_INTERVALS = 3;
const CHURN_INTERVALS = 6;

export async function measure(): Promise<Measure[]> {
  const [plane, fleet] = await Promise.all([ControlPlane.start(), Fleet.start(NODES)]);
  const running: { name: string; namespace: string; uid: string }[] = [];
  const createPod = async (place: number, generation: number) => {
    const pod = podAt(place, NODES, generation);
    const { name, namespace } = pod.metadata;
    const { uid } = (await plane.apiOk('POST', `/api/v1/namespaces/${namespace}/pods`, pod)).metadata;
    running[place] = { name, namespace, uid };
    fleet.pods[place % NODES]!.add(uid);
  };
  /** Replaces every pod once, at an even pace. */
  const churn = () => {
    const start = performance.now();
    return inParallel(0, PODS, async (place) => {
      await sleep(Math.max(0, start + (place / PODS) * CHURN_INTERVALS * INTERVAL_SECONDS * 1000 - performance.now()));
      const { name, namespace, uid } = running[place]!;
      await createPod(place, 1);
      await plane.apiOk('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}?gracePeriodSeconds=0`);
      fleet.pods[place % NODES]!.delete(uid);
    });
  };

  let monitor: Monitor | undefined;
  try {
    await installCrd(plane);
    await inParallel(0, WORKLOADS / WORKLOADS_PER_NAMESPACE, (index) => plane.createNamespace(`team-${index}`));
    await inParallel(0, NODES, (index) => plane.apiOk('POST', '/api/v1/nodes', fleet.node(index)));
    await inParallel(0, PODS, (place) => createPod(place, 0));
    await inParallel(0, WORKLOADS, (index) =>
      plane.apiOk('POST', `${USAGES}/namespaces/${namespaceOf(index)}/ephemeralusages`, historyOf(index)),
    );
    monitor = await fleet.startMonitor(await installAccount(plane));
    await warmUp(monitor, PODS, WORKLOADS);
    const writesBefore = await monitor.metric('usage_writes_total');
    const steady = await watchIntervals(monitor, STEADY_INTERVALS);
    assert(steady.every(({ measuredPods }) => measuredPods === PODS));

    const churning: Interval[] = [];
    let done = false;
    const replaced = churn().finally(() => (done = true));
    while (!done || churning.length < CHURN_INTERVALS) churning.push(await watchInterval(monitor));
    await replaced;
    await monitor.rounds(1, 3 * INTERVAL_SECONDS * 1000);
    const series = Object.keys(await monitor.series('pod_disk_used_bytes'));
    assert.deepEqual([series.length, series.every((labels) => /-1-\d+"/.test(labels))], [PODS, true]);

    const cores = (intervals: Interval[]) => mean(intervals.map(({ cpuSeconds }) => cpuSeconds)) / INTERVAL_SECONDS;
    const memory = (intervals: Interval[]) => mean(intervals.map((interval) => interval.memoryMiB));
    const [early, late] = [memory(churning.slice(0, 2)), memory(churning.slice(-2))];
    const writes = (await monitor.metric('usage_writes_total')) - writesBefore;
    return [
      {
        name: 'monitor of 500 nodes and 15,000 pods, CPU',
        result: `${cores(steady).toFixed(3)} cores (${cores(churning).toFixed(3)} while every pod is replaced)`,
        target: { text: 'at most 0.2', met: cores(steady) <= 0.2 },
      },
      {
        name: 'the same, mean memory',
        result: `${memory(steady).toFixed(0)} MiB (at most ${memoryMiB(monitor, 'VmHWM').toFixed(0)} MiB in the whole run)`,
        target: { text: 'at most 200 MiB', met: memory(steady) <= 200 },
      },
      {
        name: 'the same, memory at the end of replacing every pod, against the start',
        result: `${(late / early).toFixed(2)} times (${late.toFixed(0)} MiB against ${early.toFixed(0)} MiB)`,
        target: { text: 'at most 1.1', met: late <= 1.1 * early },
      },
      {
        name: 'the same, writes while use is steady, replaced pods included',
        result: String(writes),
        target: { text: 'none', met: writes === 0 },
      },
    ];
  } finally {
    await monitor?.stop();
    fleet.stop();
    await plane.stop();
  }
}
