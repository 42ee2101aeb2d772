import { diskUse } from '../../kube/eviction-order.js';
import { ownerKey, type TopOwner } from '../../kube/owners.js';
import type { PlacedPod } from '../../kube/placed-pod.js';
import { isLongRunning } from '../../kube/pod.js';
import type { PodStats } from '../../kube/summary.js';
import {
  BUCKETS_PER_WINDOW,
  emptyBucket,
  mergeBucket,
  overall,
  type Bucket,
  type Eviction,
} from '../../usage/buckets.js';
import type { UsageRecord } from '../../usage/format.js';
import { provenUse, sampledUse } from '../../usage/observed.js';
import { isOutlier, usualUse } from '../../usage/outliers.js';
import { mergePeaks, mergeSizes, type Peaks } from '../../usage/peaks.js';
import { chargeToContainers } from '../../usage/sizing.js';

/** What is known of one workload's use, from samples, evicted pods and the monitor's history. */
export interface WorkloadUsage {
  readonly workload: TopOwner;
  /** It stands for the rest: its containers are the ones that get a request. */
  newestPod: PlacedPod;
  /** All of it, merged. */
  measured: Bucket;
  /** The monitor's history, if there is any. */
  stored?: UsageRecord | undefined;
  firstSampled?: number;
  /** The longest time that either the history or the samples cover. */
  observedMs: number;
  /** How many of its pods were seen, and how many are still there. */
  pods: number;
  running: number;
  /** One for each pod each time that it was measured. */
  samples: number;
  /** Bytes an hour, for the fastest of its pods that are still growing. */
  readonly growth?: bigint | undefined;
}

/** One pod in one round. */
export interface Sighting {
  readonly workload: TopOwner;
  readonly pod: PlacedPod;
  readonly stored?: UsageRecord | undefined;
  readonly stats?: PodStats | undefined;
  readonly eviction?: Eviction | undefined;
}

/** Whether the monitor has stopped recording a workload. While use is steady, it writes only once for each bucket. */
export const hasStopped = ({ buckets }: UsageRecord, now: number, windowMs: number): boolean =>
  (buckets.at(-1)?.lastSample ?? 0) < now - (2 * windowMs) / BUCKETS_PER_WINDOW;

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
    else this.points.push(higherPoint(this.points.pop(), point));
    if (this.points.length <= MOST_POINTS) return;
    const { points } = this;
    this.points = points.flatMap((each, index) => (index % 2 === 0 ? [higherPoint(points[index + 1], each)] : []));
    this.stride *= 2;
  }

  /** Bytes an hour, if use ends above all that the first half saw. A burst at the start or a sawtooth does not. */
  get growth(): bigint | undefined {
    const firstHalf = this.points.slice(0, Math.ceil(Math.min(this.points.length, this.seen - 1) / 2));
    const middle = firstHalf.at(-1);
    if (middle === undefined || this.latest === undefined || this.latest.time <= middle.time) return undefined;
    const rise = this.latest.bytes - firstHalf.reduce(higherPoint).bytes;
    return rise < SMALLEST_GROWTH ? undefined : (rise * HOUR_MS) / BigInt(Math.ceil(this.latest.time - middle.time));
  }
}

function higherPoint(first: Point | undefined, second: Point): Point {
  return first !== undefined && first.bytes > second.bytes ? first : second;
}

/** `counts` is whether requests are to cover this use, as well as the peaks showing it. */
function withUse({ measured }: WorkloadUsage, use: Peaks, counts: boolean, pod: PlacedPod): Bucket {
  const layout = { containers: pod.footprint.pod.containers, diskVolumes: pod.diskVolumes };
  const charged = counts ? mergeSizes(measured.charged, chargeToContainers(layout, use)) : measured.charged;
  return { ...measured, peaks: mergePeaks(measured.peaks, use), charged };
}

/** Gathers use by workload. Its size goes with the pods that exist at one time, not with how long it runs. */
export class UsageHistory {
  /** How many departed workloads were let go to keep it so. */
  dropped = 0;
  private readonly workloads = new Map<string, WorkloadUsage>();
  private readonly pods = new Map<string, { readonly usage: WorkloadUsage; readonly trend: Trend }>();

  /** `time` is in milliseconds since 1970. */
  addRound(sightings: readonly Sighting[], time: number): void {
    const peers = new Map<string, Sighting[]>();
    for (const sighting of sightings) {
      const key = ownerKey(sighting.workload);
      if (peers.get(key)?.push(sighting) === undefined) peers.set(key, [sighting]);
    }
    for (const group of peers.values()) {
      const usual = usualUse(group.flatMap(({ stats }) => stats?.total ?? []));
      for (const sighting of group) this.add(sighting, usual, time);
    }
  }

  /** For a workload that has no pod now. `template` stands in for one. */
  addIdle(workload: TopOwner, template: PlacedPod, stored: UsageRecord, time: number): void {
    this.usageOf({ workload, pod: template, stored }, time);
  }

  /** Call it after each round, with the `statsUid` of every pod that still runs. Peaks outlive their pods. */
  keepOnly(existing: ReadonlySet<string>): void {
    for (const [uid, { usage }] of this.pods) {
      if (!existing.has(uid) && this.pods.delete(uid)) usage.running--;
    }
    const peakOf = ({ measured }: WorkloadUsage): bigint => measured.peaks.pod ?? 0n;
    const departed = [...this.workloads].filter(([, { running }]) => running === 0);
    departed.sort(([, first], [, second]) => Number(peakOf(second) - peakOf(first)));
    for (const [key] of departed.slice(MOST_DEPARTED)) {
      this.workloads.delete(key);
      this.dropped++;
    }
  }

  /** The workloads of which anything is known, by namespace, kind and name. */
  results(): WorkloadUsage[] {
    const fastest = new Map<WorkloadUsage, bigint>();
    for (const { usage, trend } of this.pods.values()) {
      const { growth } = trend;
      if (growth !== undefined && growth > (fastest.get(usage) ?? 0n)) fastest.set(usage, growth);
    }
    return [...this.workloads]
      .filter(([, { samples, stored, measured }]) => samples > 0 || stored !== undefined || measured.evictionCount > 0)
      .sort(([first], [second]) => (first < second ? -1 : 1))
      .map(([, usage]) => ({ ...usage, growth: fastest.get(usage) }));
  }

  private add(sighting: Sighting, usual: bigint | undefined, time: number): void {
    const { pod, stats, eviction } = sighting;
    const usage = this.usageOf(sighting, time);
    if (pod.created > usage.newestPod.created) usage.newestPod = pod;
    if (eviction !== undefined) {
      const use = provenUse(eviction, pod.diskVolumes);
      // The monitor has seen this pod, and decided whether it was an outlier.
      const counts = usage.stored === undefined;
      const evicted = { ...withUse(usage, use, counts, pod), evictionCount: 1, evictions: [eviction] };
      usage.measured = mergeBucket(usage.measured, evicted);
      return;
    }
    let tracked = this.pods.get(pod.statsUid);
    if (tracked === undefined) {
      this.pods.set(pod.statsUid, (tracked = { usage, trend: new Trend() }));
      usage.pods++;
      usage.running++;
    }
    if (stats === undefined) return;

    const { containers, emptyDirs } = pod.footprint.pod;
    const use = sampledUse(stats, [...pod.diskVolumes, ...emptyDirs.map(({ name }) => name)]);
    const { total } = diskUse(stats, pod.diskVolumes);
    usage.measured = withUse(usage, { ...use, pod: total }, !isOutlier(total, usual), pod);
    usage.samples++;
    usage.observedMs = Math.max(usage.observedMs, time - (usage.firstSampled ??= time));
    const hasStarted = containers.some((each) => isLongRunning(each) && stats.containers.has(each.name));
    if (hasStarted) tracked.trend.add({ time, bytes: total });
  }

  private usageOf({ workload, pod, stored }: Sighting, time: number): WorkloadUsage {
    const key = ownerKey(workload);
    let usage = this.workloads.get(key);
    if (usage === undefined) {
      const measured = overall(stored?.buckets ?? []) ?? emptyBucket(time, 0);
      const observedMs = measured.lastSample - measured.firstSample;
      usage = { workload, newestPod: pod, measured, stored, observedMs, pods: 0, running: 0, samples: 0 };
      this.workloads.set(key, usage);
    }
    return usage;
  }
}
