// The monitor's memory and CPU time in large clusters. BASELINE_CLI names another build's dist/cli.js.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { oneContext, writeFiles } from '../test/support/cluster/kubeconfig.js';
import type { Monitor } from '../test/support/monitor/monitor.js';
import type { Measure } from './measure.js';
import {
  Fleet,
  historyOf,
  INTERVAL_SECONDS,
  mean,
  podAt,
  PODS_PER_NODE,
  REPLICAS,
  warmUp,
  watchIntervals,
  type Interval,
} from './monitor-fleet.js';
import { memoryMiB } from './servers.js';

const FEW_NODES = 500;
const MANY_NODES = 5000;
/** Five minutes. */
const INTERVALS_PER_PERIOD = 10;
const MAX_PERIODS = 8;

interface Build {
  /** Undefined for this one. */
  cli?: string;
  /** All workloads are alike, so what it wrote in the small cluster spares it minutes of writes in the large one. */
  writtenStatus?: object;
}

const uidOf = (place: number) => `00000000-0000-0000-0000-${String(place).padStart(12, '0')}`;
const stored = (object: any, uid: string) => ({
  ...object,
  metadata: { ...object.metadata, uid, resourceVersion: '1', generation: 1, creationTimestamp: '2026-01-01T00:00:00Z' },
});

/** Lists what a cluster of this size holds, a page at a time. Its watches bring nothing, and it echoes each write. */
function standInApi(fleet: Fleet, nodes: number, build: Build) {
  const pods = nodes * PODS_PER_NODE;
  const seed = build.writtenStatus && { status: build.writtenStatus };
  const lists: Record<string, [count: number, make: (index: number) => object]> = {
    nodes: [nodes, (index) => fleet.node(index)],
    pods: [pods, (index) => podAt(index, nodes)],
    ephemeralusages: [pods / REPLICAS, (index) => ({ ...historyOf(index), ...seed })],
  };
  return async (request: IncomingMessage, response: ServerResponse) => {
    const { pathname, searchParams: query } = new URL(request.url!, 'http://127.0.0.1');
    if (pathname.endsWith('/token')) return response.end('{"status": {"token": "any"}}');
    if (request.method === 'PUT') {
      const workload = Number(/app-(\d+)-/.exec(pathname)![1]);
      const object: any = await json(request);
      build.writtenStatus = object.status;
      return response.end(JSON.stringify(stored(object, uidOf(workload))));
    }
    if (query.has('watch')) {
      response.flushHeaders();
      return setTimeout(() => response.end(), Number(query.get('timeoutSeconds')) * 1000).unref();
    }
    const [count, make] = lists[pathname.split('/').at(-1)!] ?? [0, () => ({})];
    const from = Number(query.get('continue') ?? 0);
    const to = Math.min(count, from + Number(query.get('limit')));
    const items = Array.from({ length: to - from }, (_, index) => stored(make(from + index), uidOf(from + index)));
    response.end(JSON.stringify({ metadata: { resourceVersion: '1', continue: to < count ? `${to}` : '' }, items }));
  };
}

const memoryOf = (intervals: Interval[]) => mean(intervals.map(({ memoryMiB }) => memoryMiB));

/** Whether the means of the last three periods are within a hundredth of each other. */
function isLevel(periods: Interval[][]): boolean {
  const means = periods.slice(-3).map(memoryOf);
  return means.length === 3 && Math.max(...means) <= 1.01 * Math.min(...means);
}

async function watchUntilLevel(monitor: Monitor, maxPeriods: number): Promise<Interval[][]> {
  const periods: Interval[][] = [];
  while (periods.length < maxPeriods && !isLevel(periods)) {
    periods.push(await watchIntervals(monitor, INTERVALS_PER_PERIOD));
    console.error(`  ${memoryOf(periods.at(-1)!).toFixed(0)} MiB`);
  }
  return periods;
}

async function run(build: Build, nodes: number, watch: (monitor: Monitor) => Promise<Interval[][]>) {
  const pods = nodes * PODS_PER_NODE;
  const writes = build.writtenStatus === undefined ? pods / REPLICAS : 0;
  const fleet = await Fleet.start(nodes);
  for (let place = 0; place < pods; place++) fleet.pods[place % nodes]!.add(uidOf(place));
  const api = createServer({ keepAliveTimeout: 90_000 }, standInApi(fleet, nodes, build));
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const server = `http://127.0.0.1:${(api.address() as AddressInfo).port}`;
  const monitor = await fleet.startMonitor(join(writeFiles({ config: oneContext({ server }) }), 'config'), build.cli);
  try {
    await warmUp(monitor, pods, writes);
    const periods = await watch(monitor);
    const intervals = periods.at(-1)!;
    assert(intervals.every(({ measuredPods }) => measuredPods === pods));
    return {
      periods,
      cores: mean(intervals.map(({ cpuSeconds }) => cpuSeconds)) / INTERVAL_SECONDS,
      memory: memoryOf(intervals),
      peak: memoryMiB(monitor, 'VmHWM'),
      round: Math.max(...intervals.map(({ roundSeconds }) => roundSeconds)),
    };
  } finally {
    await monitor.stop();
    fleet.stop();
    api.close().closeAllConnections();
  }
}

async function runBothSizes(build: Build, maxPeriods: number) {
  const few = await run(build, FEW_NODES, async (monitor) => [await watchIntervals(monitor, 3)]);
  const many = await run(build, MANY_NODES, (monitor) => watchUntilLevel(monitor, maxPeriods));
  return { few, many };
}

type Figures = Awaited<ReturnType<typeof run>>;

const textOf = ({ memory, peak, cores, round }: Figures) =>
  `${memory.toFixed(0)} MiB (peak ${peak.toFixed(0)}), ${cores.toFixed(2)} cores, slowest round ${round.toFixed(1)} s`;

function comparison(nodes: string, ours: Figures, baseline: Figures): Measure {
  const ratio = (figure: 'memory' | 'cores') => (ours[figure] / baseline[figure]).toFixed(2);
  return {
    name: `Against the other build, with ${nodes} nodes`,
    result: `${ratio('memory')} times the memory and ${ratio('cores')} times the CPU of ${textOf(baseline)}`,
    target: { text: 'no more memory', met: ours.memory <= baseline.memory },
  };
}

export async function measure(): Promise<Measure[]> {
  const { few, many } = await runBothSizes({}, MAX_PERIODS);
  const measures: Measure[] = [
    { name: 'The monitor with 500 nodes and 15,000 pods', result: textOf(few) },
    {
      name: 'The monitor with 5,000 nodes and 150,000 pods',
      result: textOf(many),
      target: { text: 'level, at 600 MiB or less', met: isLevel(many.periods) && many.memory <= 600 },
    },
  ];
  const cli = process.env.BASELINE_CLI;
  if (cli === undefined) return measures;
  // For no longer than this build ran, as one that keeps growing would otherwise flatter it.
  const baseline = await runBothSizes({ cli }, many.periods.length);
  return [...measures, comparison('500', few, baseline.few), comparison('5,000', many, baseline.many)];
}
