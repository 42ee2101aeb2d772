import type { Footprint } from '../../kube/footprint.js';
import type { Container, EmptyDir } from '../../kube/pod.js';
import { NANO, type Quantity } from '../../kube/quantity.js';
import { MEMORY, nonZero } from '../../kube/resources.js';
import { sum } from '../../kube/totals.js';

/** What becomes of a write to a Memory emptyDir. Neither failure is an eviction. */
export interface TmpfsWrite {
  readonly volume: EmptyDir;
  readonly wanted: bigint;
  /** Undefined where only the node bounds it. */
  readonly size: Quantity | undefined;
  readonly result: 'fits' | 'full' | 'out-of-memory';
  /** The tightest memory limit that the pages count toward. */
  readonly memoryLimit: Quantity | undefined;
}

/** Pages are charged to the container that writes them, so the mounters' limits bound a tmpfs that is larger. */
function jointLimit(mounters: readonly Container[]): Quantity | undefined {
  const limits = mounters.map(({ limits }) => nonZero(limits.get(MEMORY)));
  return limits.includes(undefined) ? undefined : limits.reduce(sum, undefined);
}

/** One entry for each Memory emptyDir in `written`, which gives bytes by volume name. */
export function tmpfsWrites(footprint: Footprint, written: ReadonlyMap<string, bigint>): TmpfsWrite[] {
  const writes = footprint.pod.emptyDirs.flatMap((volume) => {
    const wanted = written.get(volume.name);
    if (volume.medium !== 'memory' || wanted === undefined) return [];
    const size = footprint.tmpfsSize(volume);
    const held = size !== undefined && wanted * NANO > size.nanos ? size.nanos / NANO : wanted;
    return [{ volume, wanted, size, held, mounters: footprint.mounters(volume) }];
  });
  // The writer needs some memory of its own, so to reach a limit is to pass it.
  const reaches = (limit: Quantity | undefined, charged: typeof writes): boolean =>
    limit !== undefined && charged.reduce((total, { held }) => total + held, 0n) * NANO >= limit.nanos;
  const podLimit = footprint.enforcedLimit(MEMORY);

  return writes.map(({ volume, wanted, size, held, mounters }): TmpfsWrite => {
    const ownLimit = jointLimit(mounters);
    const sameWriters = writes.filter((other) => other.mounters.every((container) => mounters.includes(container)));
    const write = { volume, wanted, size };
    if (held > 0n && reaches(ownLimit, sameWriters))
      return { ...write, result: 'out-of-memory', memoryLimit: ownLimit };
    if (held > 0n && reaches(podLimit, writes)) return { ...write, result: 'out-of-memory', memoryLimit: podLimit };
    const memoryLimit = ownLimit === undefined || (podLimit && ownLimit.exceeds(podLimit)) ? podLimit : ownLimit;
    return { ...write, result: held < wanted ? 'full' : 'fits', memoryLimit };
  });
}
