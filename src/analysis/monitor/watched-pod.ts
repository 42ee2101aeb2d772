import { measuredChecks, type EvictionCheck, type EvictionLimit } from '../../kube/eviction.js';
import { MIRROR_ANNOTATION } from '../../kube/identity.js';
import { asObject, asString, ownValue, type JsonObject } from '../../kube/json.js';
import type { DiskLayout, PodStats, Summary } from '../../kube/summary.js';
import { Growth } from '../../policy/usage/outliers.js';
import { NO_SIZES } from '../../policy/usage/peaks.js';
import { Forecast } from './forecast.js';
import type { PodShape } from './pod-shape.js';
import type { Workload } from './workload.js';

/** A limit of 0 is passed by the first byte. */
export const shareOf = (used: bigint, { limit }: EvictionLimit): number =>
  Number(used) / Math.max(1, Number(limit.units));

/** A limit, and how a pod stands against it. */
export interface Standing extends EvictionCheck {
  readonly share: number;
  /** Undefined while too little is used to be worth following. */
  readonly forecast: Forecast | undefined;
}

// Most pods stay far below their limits, and then cost no memory for forecasts.
const SMALLEST_FOLLOWED_SHARE = 0.01;

/** A pod that is bound to a node, and what its samples have shown. */
export class WatchedPod {
  readonly name: string;
  readonly uid: string;
  /** What the kubelet files it under. For a mirror pod that is the static pod's UID. */
  private readonly statsUid: string;
  readonly created: number;

  /** From the latest sample. Undefined if that has no value for it, or the kubelet could not be read. */
  used: bigint | undefined;
  nearestLimit: EvictionLimit | undefined;
  nearestShare = 0;

  readonly growth = new Growth();
  /** The most that each container was charged in the current bucket. */
  charged = NO_SIZES;
  outlier = false;

  private forecasts: Map<number, Forecast> | undefined;
  private sampledAt = 0;

  constructor(
    object: JsonObject,
    readonly node: string,
    readonly workload: Workload,
    readonly shape: PodShape,
  ) {
    const metadata = asObject(object.metadata) ?? {};
    this.name = asString(metadata.name) ?? '';
    this.uid = asString(metadata.uid) ?? '';
    this.statsUid = asString(ownValue(metadata.annotations, MIRROR_ANNOTATION)) ?? this.uid;
    this.created = Date.parse(asString(metadata.creationTimestamp) ?? '') || 0;
  }

  /** Undefined also for a pod that is still being set up, which is listed with nothing in it. */
  statsIn({ pods }: Summary): PodStats | undefined {
    const stats = pods.get(this.statsUid);
    // Anyone can write the mirror annotation, and name another team's pod in it.
    if (stats === undefined || (this.statsUid !== this.uid && stats.namespace !== this.workload.namespace)) return undefined;
    return stats.containers.size + stats.volumes.size === 0 ? undefined : stats;
  }

  markUnmeasured(): void {
    this.used = this.nearestLimit = undefined;
  }

  /** Takes in a sample, and returns how the pod stands against each of its limits that was measured. */
  sample(stats: PodStats, layout: DiskLayout, now: number): Standing[] {
    this.markUnmeasured();
    this.used = stats.total;
    if (stats.total !== undefined) this.growth.add(now, stats.total);
    const standings = measuredChecks(this.shape.limits, stats, layout).map((check): Standing => {
      const index = this.shape.limits.findIndex(({ scope, name }) => scope === check.scope && name === check.name);
      const share = shareOf(check.used, check);
      if (this.nearestLimit === undefined || share > this.nearestShare) {
        this.nearestLimit = this.shape.limits[index];
        this.nearestShare = share;
      }
      return { ...check, share, forecast: this.follow(index, share, now) };
    });
    if (standings.length > 0) this.sampledAt = now;
    return standings;
  }

  private follow(limit: number, share: number, now: number): Forecast | undefined {
    let forecast = this.forecasts?.get(limit);
    if (forecast === undefined && share >= SMALLEST_FOLLOWED_SHARE) {
      (this.forecasts ??= new Map()).set(limit, (forecast = new Forecast()));
      if (this.sampledAt > 0) forecast.add(this.sampledAt, 0);
    }
    forecast?.add(now, share);
    return forecast;
  }
}
