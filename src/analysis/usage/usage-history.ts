import { diskUse } from '../../kube/eviction-order.js';
import { isLongRunning } from '../../kube/pod.js';
import type { PodStats } from '../../kube/summary.js';
import { ownerKey, type TopOwner } from '../owners.js';
import type { PlacedPod } from './placed-pod.js';

/** The highest figures, in bytes, over all of a workload's pods and samples. */
export interface Peaks {
  pod: bigint;
  /** Writable layer plus logs. */
  readonly containers: Map<string, bigint>;
  readonly volumes: Map<string, bigint>;
}

export interface WorkloadUsage {
  readonly workload: TopOwner;
  readonly peaks: Peaks;
  /** It stands for the rest: its containers are the ones that get a request. */
  newestPod: PlacedPod;
  pods: number;
  /** One for each pod each time that it was measured. */
  samples: number;
  /** Bytes an hour, for the fastest of its pods that are still growing. */
  readonly growth?: bigint | undefined;
}

interface Point {
  readonly time: number;
  readonly bytes: bigint;
}

const MOST_POINTS = 16;
// Below this, a rise is a few lines of log.
const SMALLEST_GROWTH = 1n << 20n;
const HOUR_MS = 3_600_000n;
/** Bare pods and one-off Jobs come and go without end. Of those that have gone, this many of the largest are kept. */
export const MOST_DEPARTED = 2000;

/** One pod's use over time, in constant space: whenever it is full, neighbouring points merge into the higher. */
class Trend {
  private points: Point[] = [];
  private stride = 1;
  private seen = 0;
  private latest: Point | undefined;

  add(point: Point): void {
    this.latest = point;
    if (this.seen++ % this.stride === 0) this.points.push(point);
    else this.points.push(higher(this.points.pop(), point));
    if (this.points.length <= MOST_POINTS) return;
    const { points } = this;
    this.points = points.flatMap((each, index) => (index % 2 === 0 ? [higher(points[index + 1], each)] : []));
    this.stride *= 2;
  }

  /** Bytes an hour, if use ends above all that the first half saw. A burst at the start or a sawtooth does not. */
  get growth(): bigint | undefined {
    const firstHalf = this.points.slice(0, Math.ceil(Math.min(this.points.length, this.seen - 1) / 2));
    const middle = firstHalf.at(-1);
    if (middle === undefined || this.latest === undefined || this.latest.time <= middle.time) return undefined;
    const rise = this.latest.bytes - firstHalf.reduce(higher).bytes;
    return rise < SMALLEST_GROWTH ? undefined : (rise * HOUR_MS) / BigInt(Math.ceil(this.latest.time - middle.time));
  }
}

function higher(first: Point | undefined, second: Point): Point {
  return first !== undefined && first.bytes > second.bytes ? first : second;
}

function raise(peaks: Map<string, bigint>, name: string, bytes: bigint): void {
  if (bytes >= (peaks.get(name) ?? 0n)) peaks.set(name, bytes);
}

/** Gathers samples by workload. Its size goes with the pods that exist at one time, not with how long it runs. */
export class UsageHistory {
  /** How many departed workloads were let go to keep it so. */
  dropped = 0;
  private readonly workloads = new Map<string, WorkloadUsage>();
  private readonly pods = new Map<string, { readonly usage: WorkloadUsage; readonly trend: Trend }>();

  /** `time` is in milliseconds. */
  record(workload: TopOwner, pod: PlacedPod, stats: PodStats, time: number): void {
    const usage = this.usageOf(workload, pod);
    let tracked = this.pods.get(pod.statsUid);
    if (tracked === undefined) {
      this.pods.set(pod.statsUid, (tracked = { usage, trend: new Trend() }));
      usage.pods++;
    }
    if (pod.created > usage.newestPod.created) usage.newestPod = pod;
    usage.samples++;

    const { peaks } = usage;
    const { total } = diskUse(stats, pod.diskVolumes);
    if (total > peaks.pod) peaks.pod = total;
    for (const [name, { layer = 0n, logs = 0n }] of stats.containers) raise(peaks.containers, name, layer + logs);
    for (const name of pod.diskVolumes) raise(peaks.volumes, name, stats.volumes.get(name) ?? 0n);
    const running = pod.footprint.pod.containers.some((each) => isLongRunning(each) && stats.containers.has(each.name));
    if (running) tracked.trend.add({ time, bytes: total });
  }

  /** Call it after each round, with the `statsUid` of every pod that still exists. Peaks outlive their pods. */
  keepOnly(existing: ReadonlySet<string>): void {
    for (const uid of this.pods.keys()) if (!existing.has(uid)) this.pods.delete(uid);
    const present = new Set(Array.from(this.pods.values(), ({ usage }) => usage));
    const departed = [...this.workloads].filter(([, usage]) => !present.has(usage));
    departed.sort(([, first], [, second]) => Number(second.peaks.pod - first.peaks.pod));
    for (const [key] of departed.slice(MOST_DEPARTED)) {
      this.workloads.delete(key);
      this.dropped++;
    }
  }

  results(): WorkloadUsage[] {
    const fastest = new Map<WorkloadUsage, bigint>();
    for (const { usage, trend } of this.pods.values()) {
      const { growth } = trend;
      if (growth !== undefined && growth > (fastest.get(usage) ?? 0n)) fastest.set(usage, growth);
    }
    const inOrder = [...this.workloads].sort(([first], [second]) => (first < second ? -1 : 1));
    return inOrder.map(([, usage]) => ({ ...usage, growth: fastest.get(usage) }));
  }

  private usageOf(workload: TopOwner, pod: PlacedPod): WorkloadUsage {
    const key = ownerKey(workload);
    let usage = this.workloads.get(key);
    if (usage === undefined) {
      const peaks: Peaks = { pod: 0n, containers: new Map(), volumes: new Map() };
      this.workloads.set(key, (usage = { workload, peaks, newestPod: pod, pods: 0, samples: 0 }));
    }
    return usage;
  }
}
