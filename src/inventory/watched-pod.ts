import { isNear, measuredChecks, type EvictionCheck, type EvictionLimit } from '../kube/eviction.js';
import { creationTimeOf, identityOf, staticPodUid, uidOf } from '../kube/identity.js';
import { imageKeysOf } from '../kube/images.js';
import { valueAt, type JsonObject } from '../kube/json.js';
import type { DiskLayout, PodStats, Summary } from '../kube/summary.js';
import { requestSourceOf, type RequestSource } from '../policy/defaults/request-source.js';
import { hashOf } from '../text/hash.js';
import { memoize } from '../text/memoize.js';
import type { SampleTime } from '../usage/buckets.js';
import { Forecast, MAX_REFRESH_MS } from '../usage/forecast.js';
import { NO_GROWTH } from '../usage/need/replica-growth.js';
import { peakOf, totalOf } from '../usage/peaks.js';
import type { PodShape } from '../usage/pod-shape.js';
import type { Reading } from '../usage/readings.js';
import { shareOf } from '../usage/record.js';
import type { WatchedWorkload } from './watched-workload.js';

/** What an Event needs to name a pod. */
export interface PodReference {
  readonly kind: 'Pod';
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly created: number;
}

/** How a pod stands against a limit that evicts. */
export interface LimitUsage {
  readonly check: EvictionCheck;
  readonly share: number;
  readonly forecast: Forecast;
}

// Most pods stay far below their limits, and then cost no memory for forecasts.
const MIN_FOLLOWED_SHARE = 0.1;

// Replicas share one list.
const sharedKeys = memoize((keys: string): readonly string[] => keys.split(' '));

/** What a pod has in common with its retries: its owner and its index, or in Airflow its run. */
function retryKeyOf(pod: JsonObject): string | undefined {
  const { controller } = identityOf(pod);
  const runId = valueAt(pod, ['metadata', 'labels', 'run_id']);
  if (controller === undefined && runId === undefined) return undefined;
  const index = valueAt(pod, ['metadata', 'annotations', 'batch.kubernetes.io/job-completion-index']);
  const mapIndex = valueAt(pod, ['metadata', 'labels', 'map_index']);
  return hashOf(JSON.stringify([controller, index, runId, mapIndex])).toString(36);
}

/** A pod that is bound to a node, and what its samples have shown. */
export class WatchedPod {
  readonly uid: string;
  readonly name: string;
  /** In milliseconds since 1970. */
  readonly created: number;
  /** What the kubelet files it under. For a mirror pod that is the static pod's UID. */
  private readonly statsUid: string;
  readonly requestSource: RequestSource;

  readonly retryKey: string | undefined;
  isRunning = false;
  isTerminating = false;

  /** What counts towards its workload's need: a replica's last reading, or a run's peak. Undefined until it is read. */
  level: number | undefined;
  growth = NO_GROWTH;
  /** Whether it was read in this round. */
  isFresh = false;
  hasUnrotatedLogs = false;
  /** How many containers and volumes its last reading had. */
  private measuredParts = 0;

  /** From the latest sample. Undefined if that has no value for it, or the kubelet could not be read. */
  used: bigint | undefined;
  nearestLimit: EvictionLimit | undefined;
  nearestShare = 0;

  readonly imageKeys: readonly string[];

  /** In the order of its limits. */
  private forecasts: (Forecast | undefined)[] | undefined;
  private sampledAt = 0;

  constructor(
    object: JsonObject,
    readonly node: string,
    readonly workload: WatchedWorkload<WatchedPod>,
    readonly shape: PodShape,
  ) {
    this.uid = uidOf(object);
    this.name = identityOf(object).name;
    this.created = creationTimeOf(object);
    this.retryKey = shape.runsForEver ? undefined : retryKeyOf(object);
    this.statsUid = staticPodUid(object) ?? this.uid;
    this.imageKeys = sharedKeys(imageKeysOf(object).join(' '));
    this.requestSource = requestSourceOf(object, shape.request);
  }

  get target(): PodReference {
    return { kind: 'Pod', namespace: this.workload.namespace, name: this.name, uid: this.uid, created: this.created };
  }

  entryIn({ pods }: Summary): PodStats | undefined {
    const stats = pods.get(this.statsUid);
    // Anyone can write the mirror annotation, and name another team's pod in it.
    return this.statsUid === this.uid || stats?.namespace === this.workload.namespace ? stats : undefined;
  }

  /** Undefined also for a pod that is still being set up, which is listed with nothing in it. */
  statsIn(summary: Summary): PodStats | undefined {
    const stats = this.entryIn(summary);
    return stats === undefined || stats.containers.size + stats.volumes.size === 0 ? undefined : stats;
  }

  addReading({ peaks, charged, unrotatedLogs }: Reading): void {
    const parts = peaks.containers.size + peaks.volumes.size;
    // A pod that is being stopped loses its containers and volumes from the reply one by one, which is no fall in use.
    const mayFall = this.shape.runsForEver && parts >= this.measuredParts;
    this.level = Math.max(Number(totalOf(charged)), mayFall ? 0 : (this.level ?? 0));
    this.measuredParts = parts;
    this.isFresh = true;
    this.hasUnrotatedLogs = unrotatedLogs !== undefined;
  }

  forgetReadings(): void {
    this.level = undefined;
    this.growth = NO_GROWTH;
    this.isFresh = false;
  }

  markUnmeasured(): void {
    this.used = this.nearestLimit = undefined;
  }

  /** Takes in a sample. Returns the limits that could get the pod evicted: a full tmpfs only refuses writes. */
  sample(stats: PodStats, layout: DiskLayout, sampleTime: SampleTime, enforcesLimits = true): LimitUsage[] {
    const { limits } = this.shape;
    const usages: LimitUsage[] = [];
    let nearest: EvictionLimit | undefined;
    const checks = measuredChecks(limits, stats, layout);
    for (const check of checks) {
      if (!check.tmpfs && !enforcesLimits) continue;
      const index = limits.findIndex(({ scope, name }) => scope === check.scope && name === check.name);
      const share = shareOf(check.used, check);
      if (nearest === undefined || share > this.nearestShare) {
        nearest = limits[index];
        this.nearestShare = share;
      }
      const forecast = check.tmpfs ? undefined : this.follow(index, check, share, sampleTime);
      if (forecast !== undefined) usages.push({ check, share, forecast });
    }
    this.used = stats.total;
    this.nearestLimit = nearest;
    // A volume that is measured for the first time, and is nearly full, has not just grown.
    this.sampledAt = checks.length === limits.length ? sampleTime.now : 0;
    return usages;
  }

  private follow(
    index: number,
    check: EvictionCheck,
    share: number,
    { now, intervalMs }: SampleTime,
  ): Forecast | undefined {
    let forecast = this.forecasts?.[index];
    if (forecast === undefined && share >= MIN_FOLLOWED_SHARE) {
      forecast = (this.forecasts ??= this.shape.limits.map(() => undefined))[index] = new Forecast(intervalMs);
      if (this.sampledAt > 0) forecast.add(this.sampledAt, 0);
      else if (now - this.created <= MAX_REFRESH_MS + intervalMs) forecast.addFirst(now, share);
    }
    forecast?.add(now, share, () => this.reachedByPeers(check, now));
    return forecast;
  }

  /** The share of a limit that the workload has reached before, and come to no harm. */
  private reachedByPeers(check: EvictionCheck, now: number): number {
    const { summary, pods } = this.workload;
    const peak = summary && peakOf(check, summary.peaks);
    if (summary === undefined || peak === undefined || summary.evictionCount > 0 || isNear({ ...check, used: peak }))
      return 0;
    // The peak of a replica that is still growing says nothing about where it stops.
    for (const { forecasts } of pods) if (forecasts?.some((each) => each?.isGrowing(now)) === true) return 0;
    return shareOf(peak, check);
  }
}
