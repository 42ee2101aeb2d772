import { measuredChecks, type EvictionCheck, type EvictionLimit } from '../kube/eviction.js';
import { creationTimeOf, identityOf, staticPodUid, uidOf } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import type { DiskLayout, PodStats, Summary } from '../kube/summary.js';
import { FollowedPod } from '../usage/followed-pod.js';
import { Forecast } from '../usage/forecast.js';
import type { PodShape } from '../usage/pod-shape.js';
import { shareOf } from '../usage/record.js';
import type { WarningTarget } from './event-poster.js';
import type { WatchedWorkload } from './workload.js';

/** How a pod stands against a limit that evicts. */
export interface Standing {
  readonly check: EvictionCheck;
  readonly share: number;
  readonly forecast: Forecast;
}

// Most pods stay far below their limits, and then cost no memory for forecasts.
const SMALLEST_FOLLOWED_SHARE = 0.1;

/** A pod that is bound to a node, and what its samples have shown. */
export class WatchedPod extends FollowedPod {
  /** What the kubelet files it under. For a mirror pod that is the static pod's UID. */
  private readonly statsUid: string;

  /** From the latest sample. Undefined if that has no value for it, or the kubelet could not be read. */
  used: bigint | undefined;
  nearestLimit: EvictionLimit | undefined;
  nearestShare = 0;

  private forecasts: Map<EvictionLimit, Forecast> | undefined;
  private sampledAt = 0;

  constructor(
    object: JsonObject,
    readonly node: string,
    readonly workload: WatchedWorkload,
    shape: PodShape,
    now: number,
  ) {
    super(uidOf(object), identityOf(object).name, shape, creationTimeOf(object), now);
    this.statsUid = staticPodUid(object) ?? this.uid;
  }

  get target(): WarningTarget {
    return { kind: 'Pod', namespace: this.workload.namespace, name: this.name, uid: this.uid, created: this.created };
  }

  /** Undefined also for a pod that is still being set up, which is listed with nothing in it. */
  statsIn({ pods }: Summary): PodStats | undefined {
    const stats = pods.get(this.statsUid);
    // Anyone can write the mirror annotation, and name another team's pod in it.
    if (stats === undefined || (this.statsUid !== this.uid && stats.namespace !== this.workload.namespace))
      return undefined;
    return stats.containers.size + stats.volumes.size === 0 ? undefined : stats;
  }

  markUnmeasured(): void {
    this.used = this.nearestLimit = undefined;
  }

  /** Takes in a sample. Returns the limits that could get the pod evicted: a full tmpfs only refuses writes. */
  sample(stats: PodStats, layout: DiskLayout, now: number): Standing[] {
    const { limits } = this.shape;
    const standings: Standing[] = [];
    let nearest: EvictionLimit | undefined;
    const checks = measuredChecks(limits, stats, layout);
    for (const check of checks) {
      const limit = limits.find(({ scope, name }) => scope === check.scope && name === check.name) ?? check;
      const share = shareOf(check.used, limit);
      if (nearest === undefined || share > this.nearestShare) [nearest, this.nearestShare] = [limit, share];
      const forecast = limit.tmpfs ? undefined : this.follow(limit, share, now);
      if (forecast !== undefined) standings.push({ check, share, forecast });
    }
    this.used = stats.total;
    this.nearestLimit = nearest;
    // A volume that is measured for the first time, and is nearly full, has not just grown.
    this.sampledAt = checks.length === limits.length ? now : 0;
    return standings;
  }

  private follow(limit: EvictionLimit, share: number, now: number): Forecast | undefined {
    let forecast = this.forecasts?.get(limit);
    if (forecast === undefined && share >= SMALLEST_FOLLOWED_SHARE) {
      (this.forecasts ??= new Map()).set(limit, (forecast = new Forecast()));
      if (this.sampledAt > 0) forecast.add(this.sampledAt, 0);
    }
    forecast?.add(now, share);
    return forecast;
  }
}
