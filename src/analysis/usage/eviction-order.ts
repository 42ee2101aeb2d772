import type { DiskSignal } from '../../kube/disk-signals.js';
import type { DiskLayout } from '../../kube/summary.js';
import { diskRequestOf, type DiskUse, type MeasuredPod } from './placed-pod.js';

export interface RankedPod extends MeasuredPod {
  readonly standing: 'no-stats' | 'above-request' | 'within-request';
  readonly priority: number;
  /** Its use of the filesystem that is under pressure, less its request. */
  readonly excess: bigint;
}

const STANDINGS: readonly RankedPod['standing'][] = ['no-stats', 'above-request', 'within-request'];

/** The kubelet counts only what evicting the pod would free on that filesystem. */
function useOn(filesystem: DiskSignal['filesystem'], layout: DiskLayout, { layers, logs, volumes }: DiskUse): bigint {
  if (layout === 'single') return layers + logs + volumes;
  const layersAreOn = layout === 'image-disk' ? 'imagefs' : 'nodefs';
  return (filesystem === layersAreOn ? layers : 0n) + (filesystem === 'nodefs' ? logs + volumes : 0n);
}

/**
 * A node's pods as the kubelet ranks them when a filesystem runs out of bytes. QoS class and limits play no part.
 * Pods with an immunity are ranked like any other, and passed over when their turn comes.
 */
export function evictionOrder(
  pods: readonly MeasuredPod[],
  layout: DiskLayout,
  filesystem: DiskSignal['filesystem'],
): RankedPod[] {
  const ranked = pods.map((pod): RankedPod => {
    const priority = pod.footprint.pod.priority ?? 0;
    if (pod.use === undefined) return { ...pod, standing: 'no-stats', priority, excess: 0n };
    const excess = useOn(filesystem, layout, pod.use) - diskRequestOf(pod);
    return { ...pod, standing: excess > 0n ? 'above-request' : 'within-request', priority, excess };
  });
  return ranked.sort(
    (first, second) =>
      STANDINGS.indexOf(first.standing) - STANDINGS.indexOf(second.standing) ||
      first.priority - second.priority ||
      Number(second.excess - first.excess),
  );
}
