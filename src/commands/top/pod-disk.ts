import { evictionLimits, measuredChecks, type EvictionCheck, type EvictionLimit } from '../../kube/eviction.js';
import type { JsonObject } from '../../kube/json.js';
import { diskRequestOf, readPlacedPod } from '../../kube/placed-pod.js';
import { DISK } from '../../kube/resources.js';
import type { Summary } from '../../kube/summary.js';
import type { KubernetesVersion } from '../../kube/version.js';
import { checkPeaks, type Peaks } from '../../usage/peaks.js';
import { shareOf } from '../../usage/record.js';
import type { TopFlags } from './command.js';

/** A container, whose use is its writable layer plus its logs, or a volume. */
export interface PodPiece {
  readonly kind: 'container' | 'volume' | 'tmpfs';
  readonly name: string;
  readonly request?: bigint | undefined;
  readonly used?: bigint | undefined;
}

/** A running pod and its use of disk. It keeps little of the Pod, since there may be very many. */
export interface PodDisk {
  readonly uid: string;
  readonly statsUid: string;
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly request: bigint;
  readonly limits: readonly EvictionLimit[];
  readonly pieces: readonly PodPiece[];
  /** `stored` is the peak of its workload, for a pod whose kubelet could not be read. */
  readonly source?: 'kubelet' | 'stored';
  readonly used?: bigint | undefined;
  readonly inodes?: bigint | undefined;
  readonly checks: readonly EvictionCheck[];
}

export function readPodDisk(object: JsonObject, version: KubernetesVersion): PodDisk {
  const placed = readPlacedPod(object);
  const { identity, uid, statsUid, node, footprint, immunity, diskVolumes } = placed;
  const { containers, emptyDirs } = footprint.pod;
  return {
    ...{ uid, statsUid, node, namespace: identity.namespace ?? '', name: identity.name },
    request: diskRequestOf(placed),
    limits: immunity === undefined ? evictionLimits(footprint, version) : [],
    pieces: [
      ...containers.map(({ name, requests }): PodPiece => ({
        kind: 'container',
        name,
        request: requests.get(DISK)?.quantity.units,
      })),
      ...diskVolumes.map((name): PodPiece => ({ kind: 'volume', name })),
      ...emptyDirs.filter(({ medium }) => medium === 'memory').map(({ name }): PodPiece => ({ kind: 'tmpfs', name })),
    ],
    checks: [],
  };
}

export function asMeasured(pod: PodDisk, { pods, layout }: Summary, enforcesLimits: boolean): PodDisk {
  const stats = pods.get(pod.statsUid);
  if (stats === undefined) return pod;
  const usedBy = ({ kind, name }: PodPiece): bigint | undefined => {
    if (kind !== 'container') return stats.volumes.get(name);
    const { layer, logs = 0n } = stats.containers.get(name) ?? {};
    return layer === undefined ? undefined : layer + logs;
  };
  return {
    ...pod,
    source: 'kubelet',
    used: stats.total,
    inodes: stats.inodes,
    pieces: pod.pieces.map((piece) => ({ ...piece, used: usedBy(piece) })),
    checks: measuredChecks(pod.limits, stats, layout).filter(({ tmpfs }) => tmpfs || enforcesLimits),
  };
}

export function asStored(pod: PodDisk, peaks: Peaks): PodDisk {
  const usedBy = ({ kind, name }: PodPiece): bigint | undefined =>
    (kind === 'container' ? peaks.containers : peaks.volumes).get(name);
  const pieces = pod.pieces.map((piece) => ({ ...piece, used: usedBy(piece) }));
  return { ...pod, source: 'stored', used: peaks.pod, pieces, checks: checkPeaks(pod.limits, peaks) };
}

const shareUsed = (check: EvictionCheck): number => shareOf(check.used, check);

export const nearestCheck = ({ checks }: PodDisk): EvictionCheck | undefined =>
  checks.toSorted((first, second) => shareUsed(second) - shareUsed(first))[0];

/** The most comes first, and a pod with no value last. */
export function sortedBy(key: TopFlags['sortBy'], pods: readonly PodDisk[]): PodDisk[] {
  const valueOf = (pod: PodDisk): number | bigint | undefined => {
    const { used, request, inodes } = pod;
    const nearest = nearestCheck(pod);
    const excess = used === undefined ? undefined : used - request;
    return { use: used, excess, limit: nearest && shareUsed(nearest), inodes, name: 0 }[key];
  };
  return pods
    .map((pod) => ({ pod, value: Number(valueOf(pod) ?? -Infinity), name: `${pod.namespace} ${pod.name}` }))
    .sort((first, second) => second.value - first.value || (first.name < second.name ? -1 : 1))
    .map(({ pod }) => pod);
}
