import type { EvictionCheck } from '../../kube/eviction.js';
import type { MeasuredPod } from '../usage/placed-pod.js';

export interface PastEviction {
  readonly pod: string;
  /** The kubelet's own words. */
  readonly message: string;
}

/** What became of the pods of an object in the cluster. */
export interface LivePods {
  /** Those that have not finished, the fullest first. */
  readonly pods: readonly MeasuredPod[];
  /** The evicted pods that are still there, the newest first. */
  readonly evictions: readonly PastEviction[];
}

/** For each limit, the highest use in any of the pods. */
export function fullestChecks(pods: readonly MeasuredPod[]): EvictionCheck[] {
  const fullest = new Map<string, EvictionCheck>();
  for (const check of pods.flatMap(({ checks }) => checks)) {
    const key = `${check.scope}/${check.name ?? ''}/${check.limit.nanos}`;
    if (check.used >= (fullest.get(key)?.used ?? 0n)) fullest.set(key, check);
  }
  return [...fullest.values()];
}
