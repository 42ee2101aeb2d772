import type { DiskSignal } from './disk-signals.js';
import type { Container, Pod } from './pod.js';
import { DISK } from './resources.js';
import type { DiskLayout, PodStats } from './summary.js';
import { containersTotal } from './totals.js';
import type { KubernetesVersion } from './version.js';

/** Bytes in use. `total` is the kubelet's own sum, which also has `/etc/hosts` and the logs of ended containers. */
export interface DiskUse {
  readonly layers: bigint;
  readonly logs: bigint;
  readonly volumes: bigint;
  readonly total: bigint;
}

/** All that a pod's place in the order depends on. QoS class and limits play no part. */
export interface RankingInput {
  readonly priority: number;
  readonly rankedRequest: bigint;
  /** Undefined where the kubelet has no statistics for the pod. */
  readonly use: DiskUse | undefined;
}

export interface Rank {
  readonly standing: (typeof STANDINGS)[number];
  /** Its use of the filesystem that is under pressure, less its request. */
  readonly excess: bigint;
}

const STANDINGS = ['no-stats', 'above-request', 'within-request'] as const;

/** Whether the kubelet reads requests from `spec.resources` alone, where a disk request cannot be written. */
export function isDiskRequestIgnored({ podLevel }: Pod, kubelet: KubernetesVersion): boolean {
  const isSet = podLevel !== undefined && podLevel.requests.size + podLevel.limits.size > 0;
  return isSet && kubelet.ranksPodLevelAsZero;
}

/** The disk request that the kubelet ranks a pod by. It can be less than what the scheduler reserved. */
export function rankedRequest(pod: Pod, kubelet: KubernetesVersion): bigint {
  if (isDiskRequestIgnored(pod, kubelet)) return 0n;
  const containers = kubelet.ranksSidecarsBySum
    ? pod.containers
    : pod.containers.map((each): Container => (each.role === 'sidecar' ? { ...each, role: 'init' } : each));
  const request = containersTotal(containers, 'requests', DISK).value?.units ?? 0n;
  return request === 0n ? 0n : request + (pod.overhead.get(DISK)?.quantity.units ?? 0n);
}

/** `diskVolumes` names the volumes that count as ephemeral storage. Like the kubelet, it counts a missing size as 0. */
export function diskUse(stats: PodStats, diskVolumes: readonly string[]): DiskUse {
  let [layers, logs, volumes] = [0n, 0n, 0n];
  for (const container of stats.containers.values()) {
    layers += container.layer ?? 0n;
    logs += container.logs ?? 0n;
  }
  for (const name of diskVolumes) volumes += stats.volumes.get(name) ?? 0n;
  return { layers, logs, volumes, total: stats.total ?? layers + logs + volumes };
}

/** The kubelet counts only what evicting the pod would free on that filesystem. */
function useOn(filesystem: DiskSignal['filesystem'], layout: DiskLayout, { layers, logs, volumes }: DiskUse): bigint {
  if (layout === 'single') return layers + logs + volumes;
  const layersAreOn = layout === 'image-disk' ? 'imagefs' : 'nodefs';
  return (filesystem === layersAreOn ? layers : 0n) + (filesystem === 'nodefs' ? logs + volumes : 0n);
}

/**
 * A node's pods as the kubelet ranks them when a filesystem runs out of bytes. Critical and static pods are ranked like
 * any other, and skipped when their turn comes.
 */
export function evictionOrder<Input extends RankingInput>(
  pods: readonly Input[],
  layout: DiskLayout,
  filesystem: DiskSignal['filesystem'],
): (Input & Rank)[] {
  const ranked = pods.map((pod): Input & Rank => {
    if (pod.use === undefined) return { ...pod, standing: 'no-stats', excess: 0n };
    const excess = useOn(filesystem, layout, pod.use) - pod.rankedRequest;
    return { ...pod, standing: excess > 0n ? 'above-request' : 'within-request', excess };
  });
  return ranked.sort(
    (first, second) =>
      STANDINGS.indexOf(first.standing) - STANDINGS.indexOf(second.standing) ||
      first.priority - second.priority ||
      Number(second.excess - first.excess),
  );
}
