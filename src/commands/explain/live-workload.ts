import type { EvictionCheck, EvictionLimit } from '../../kube/eviction.js';
import type { MeasuredPod } from '../../kube/placed-pod.js';
import type { PodEnd } from '../../kube/pod-end.js';
import { overall } from '../../usage/buckets.js';
import { checkPeaks, mergeSizes, NO_PEAKS } from '../../usage/peaks.js';
import type { UsageRecord } from '../../usage/record.js';

/** What became of the pods of an object in the cluster. */
export interface LivePods {
  /** Those that have not finished, the fullest first. */
  readonly pods: readonly MeasuredPod[];
  /** The pods that the kubelet evicted or refused, as far as they or their Events are left. The newest come first. */
  readonly ends: readonly PodEnd[];
  /** The monitor's history of the workload. */
  readonly stored: UsageRecord | undefined;
  /** The command that replaces the pods, if there is one. */
  readonly restart: string | undefined;
}

/** For each limit and volume, the highest use in any of the pods or in the history. */
export function highestUse(
  { pods, stored }: LivePods,
  limits: readonly EvictionLimit[],
): { checks: EvictionCheck[]; volumes: ReadonlyMap<string, bigint> } {
  const { peaks = NO_PEAKS } = overall(stored?.buckets ?? []) ?? {};
  const checks = [...pods.flatMap((pod) => pod.checks), ...checkPeaks(limits, peaks)];
  return {
    checks: checks.sort((first, second) => Number(second.used - first.used)),
    volumes: pods.map(({ tmpfs }) => tmpfs).reduce(mergeSizes, peaks.volumes),
  };
}
