import type { PodStats } from '../kube/summary.js';
import { bucketStart, emptyBucket, mergeBuckets, type Bucket, type Eviction } from '../usage/buckets.js';
import { provenUse, sampledUse } from '../usage/observed.js';
import { isOutlier, usualUse } from '../usage/outliers.js';
import { lower, mergePeaks, mergeSizes, NO_SIZES, type Peaks } from '../usage/peaks.js';
import { chargeToContainers } from '../usage/sizing.js';
import type { StoredUsage } from './stored-usage.js';
import type { WatchedPod } from './watched-pod.js';

/** The time, and the settings that go with it. */
export interface Moment {
  readonly now: number;
  readonly windowMs: number;
  readonly intervalMs: number;
}

/** A pod that the proposal does not rest on. */
export interface LeftOut {
  readonly pod: string;
  readonly why: 'leak' | 'outlier' | 'growing';
}

const LASTING_KEY = /^(?:Deployment|Rollout|StatefulSet|DaemonSet|CronJob|ReplicaSet|ReplicationController)\/|=/;
/** A pod that has just passed its peers may be running away. It counts after this many samples with no new high. */
const QUIET_SAMPLES = 5;

/** The pods that are recorded in one EphemeralUsage, and what they have shown since the monitor started. */
export class WatchedWorkload {
  readonly pods = new Set<WatchedPod>();
  /** The object, as last seen. */
  stored: StoredUsage | undefined;
  /** What was measured, whether or not it is stored yet. Oldest first. */
  observed: readonly Bucket[] = [];
  lastSample = 0;
  /** It stays when the pod goes. */
  newest: Pick<WatchedPod, 'shape' | 'created'> | undefined;
  leftOut: LeftOut | undefined;
  /** What the stored object was last brought in line with, apart from the buckets. */
  reviewedFor: string | undefined;
  /** The pods that went since the last round. True for one that ran away: it looked like a leak, or filled its node. */
  private departures: Map<WatchedPod, boolean> | undefined;

  constructor(
    readonly namespace: string,
    /** `Deployment/web`, or `KEY=VALUE`. */
    readonly key: string,
    readonly objectName: string,
  ) {}

  /** Whether its name is unlikely to come back, as that of a bare Pod or a Job. */
  get isOneOff(): boolean {
    if (LASTING_KEY.test(this.key)) return false;
    return this.key.startsWith('Pod/') || this.pods.size === 0 || this.newest?.shape.runsForEver !== true;
  }

  add(pod: WatchedPod): void {
    this.pods.add(pod);
    const { shape, created } = pod;
    if (created >= (this.newest?.created ?? 0)) this.newest = { shape, created };
  }

  record(pod: WatchedPod, stats: PodStats, allocatable: bigint, moment: Moment): void {
    const use = sampledUse(stats, pod.shape.emptyDirs);
    if (use.pod === undefined && use.containers.size + use.volumes.size === 0) return;
    this.observe(use, allocatable, moment);
    pod.charged = mergeSizes(pod.charged, chargeToContainers(pod.shape, use));
  }

  /** `allocatable` is that of the pod's node, if the node still exists. */
  recordEviction(pod: WatchedPod, eviction: Eviction, allocatable: bigint | undefined, moment: Moment): void {
    this.lastSample = Math.max(this.lastSample, eviction.time);
    const use = provenUse(eviction, pod.shape.diskVolumes);
    const bucket = { ...emptyBucket(eviction.time, moment.windowMs), peaks: use, smallestNode: allocatable };
    // The proposal must not rest on an eviction for longer than the window, so an earlier one is charged to its own time.
    const charged = chargeToContainers(pod.shape, use);
    const isCurrent = bucket.start === bucketStart(moment.now, moment.windowMs);
    if (isCurrent) pod.charged = mergeSizes(pod.charged, charged);
    const more = { ...bucket, charged: isCurrent ? NO_SIZES : charged, evictionCount: 1, evictions: [eviction] };
    this.observed = mergeBuckets([...this.observed, more], moment.now, moment.windowMs);
  }

  remove(pod: WatchedPod, eviction: Eviction | undefined, now: number): void {
    this.pods.delete(pod);
    const leaked = pod.shape.runsForEver && pod.growth.looksLikeLeak(now);
    const filledNode = eviction?.cause === 'node-pressure' && pod.growth.isGrowing(now);
    if (pod.charged.size > 0) (this.departures ??= new Map()).set(pod, leaked || filledNode);
  }

  /** Call it when the object holds all that matters of `reviewed`. `key` is the `reviewKey` that it was reviewed with. */
  markReviewed(key: string, reviewed: readonly Bucket[], { now, windowMs }: Moment): void {
    this.reviewedFor = key;
    const current = bucketStart(now, windowMs);
    this.observed = this.observed.filter((bucket) => bucket.start === current || !reviewed.includes(bucket));
  }

  /** Forgets all that was measured, since the object was deleted. */
  reset(): void {
    this.stored = this.reviewedFor = this.leftOut = this.departures = undefined;
    this.observed = [];
    for (const pod of this.pods) pod.charged = NO_SIZES;
  }

  /** Call it after each round. Decides which pods' use counts towards the proposal, now that they can be compared. */
  settle(moment: Moment): void {
    const { now, windowMs, intervalMs } = moment;
    const { departures } = this;
    this.departures = undefined;
    this.observed = this.observed.filter(({ start }) => start > now - windowMs);
    const latest = this.observed.at(-1);
    if (latest === undefined || (this.pods.size === 0 && departures === undefined)) return;

    const peers = [...this.pods, ...(departures?.keys() ?? [])];
    const usual = new Map<string, bigint | undefined>();
    const usualFor = (name: string): bigint | undefined => {
      if (!usual.has(name)) usual.set(name, usualUse(peers.flatMap(({ charged }) => charged.get(name) ?? [])));
      return usual.get(name);
    };
    let { charged } = latest;
    const leftOut: LeftOut[] = [];
    for (const pod of peers) {
      const ranAway = departures?.get(pod);
      const raising = [...pod.charged].filter(([name, bytes]) => bytes > (latest.charged.get(name) ?? -1n));
      if (raising.length === 0) continue;
      // An outlier stays one when it is left with too few peers to compare.
      pod.outlier = raising.some(([name, bytes]) =>
        usualFor(name) === undefined ? pod.outlier : isOutlier(bytes, usualFor(name)),
      );
      const pullsAhead =
        pod.growth.roseAfter(now - QUIET_SAMPLES * intervalMs) &&
        raising.some(([name, bytes]) => bytes > (usualFor(name) ?? bytes));
      const leaks = ranAway ?? (pod.shape.runsForEver && pod.growth.looksLikeLeak(now));
      if (leaks) leftOut.push({ pod: pod.name, why: 'leak' });
      else if (pod.outlier) leftOut.push({ pod: pod.name, why: 'outlier' });
      else if (ranAway === undefined && (pullsAhead || pod.growth.isGrowing(now)))
        leftOut.push({ pod: pod.name, why: 'growing' });
      else charged = mergeSizes(charged, pod.charged);
    }
    if (charged !== latest.charged) this.observed = this.observed.with(-1, { ...latest, charged });
    this.noteLeftOut(leftOut);
  }

  /** Keeps the gravest. That of a pod which has gone stays until the next bucket, to explain the gap to the peak. */
  private noteLeftOut(leftOut: readonly LeftOut[]): void {
    const earlier = this.leftOut;
    const isGone = earlier !== undefined && ![...this.pods].some(({ name }) => name === earlier.pod);
    const stays = earlier !== undefined && earlier.why !== 'growing' && isGone;
    const all = stays ? [earlier, ...leftOut] : leftOut;
    this.leftOut = all.find(({ why }) => why === 'leak') ?? all.find(({ why }) => why === 'outlier') ?? all[0];
  }

  private observe(use: Peaks, allocatable: bigint, { now, windowMs }: Moment): void {
    this.lastSample = now;
    let latest = this.observed.at(-1);
    if (latest?.start !== bucketStart(now, windowMs)) {
      latest = emptyBucket(now, windowMs);
      // After a restart, use that already counts is not weighed again.
      if (this.stored?.latest?.start === latest.start) latest = { ...latest, charged: this.stored.latest.charged };
      // The one before is kept until it is stored, with its last small rises.
      this.observed = [...this.observed, latest];
      this.leftOut = undefined;
      for (const pod of this.pods) pod.charged = NO_SIZES;
    }
    const peaks = mergePeaks(latest.peaks, use);
    const smallestNode = lower(latest.smallestNode, allocatable);
    if (peaks === latest.peaks && smallestNode === latest.smallestNode) return;
    this.observed = this.observed.with(-1, { ...latest, peaks, smallestNode });
  }
}
