import { checkLimits, type EvictionCheck, type EvictionLimit } from '../kube/eviction.js';

export type SizeLookup = Pick<ReadonlyMap<string, bigint>, 'get'>;

/** The most that was used, in bytes. A name that is absent was never measured. */
export interface Peaks<Sizes extends SizeLookup = ReadonlyMap<string, bigint>> {
  readonly pod: bigint | undefined;
  /** Each container's writable layer plus its logs. */
  readonly containers: Sizes;
  /** By name: emptyDirs of any medium, and whatever else counts as ephemeral storage. */
  readonly volumes: Sizes;
}

export const NO_SIZES: ReadonlyMap<string, bigint> = new Map();
export const NO_PEAKS: Peaks = { pod: undefined, containers: NO_SIZES, volumes: NO_SIZES };

/** Bounds the size of a stored object, whose workload may give every pod's containers new names. */
const MOST_NAMES = 32;

export function higher(first: bigint | undefined, second: bigint | undefined): bigint | undefined {
  return first === undefined || (second !== undefined && second > first) ? second : first;
}

export function lower(first: bigint | undefined, second: bigint | undefined): bigint | undefined {
  return first === undefined || (second !== undefined && second < first) ? second : first;
}

/** The largest `MOST_NAMES` of them. Ties go by name, so that two writers keep the same ones. */
export function largestSizes(sizes: ReadonlyMap<string, bigint>): ReadonlyMap<string, bigint> {
  if (sizes.size <= MOST_NAMES) return sizes;
  const ranked = [...sizes].sort(([a, first], [b, second]) => Number(second - first) || (a < b ? -1 : 1));
  return new Map(ranked.slice(0, MOST_NAMES));
}

/** The higher value for each name. Returns `known` itself where `more` raises nothing. */
export function mergeSizes(
  known: ReadonlyMap<string, bigint>,
  more: ReadonlyMap<string, bigint>,
): ReadonlyMap<string, bigint> {
  let merged: Map<string, bigint> | undefined;
  for (const [name, bytes] of more) {
    if (bytes > (known.get(name) ?? -1n)) (merged ??= new Map(known)).set(name, bytes);
  }
  return merged === undefined ? known : largestSizes(merged);
}

/** Returns `known` itself where `more` raises nothing. */
export function mergePeaks(known: Peaks, more: Peaks): Peaks {
  const pod = higher(known.pod, more.pod);
  const containers = mergeSizes(known.containers, more.containers);
  const volumes = mergeSizes(known.volumes, more.volumes);
  const isSame = pod === known.pod && containers === known.containers && volumes === known.volumes;
  return isSame ? known : { pod, containers, volumes };
}

export function totalOf(sizes: ReadonlyMap<string, bigint>): bigint {
  let total = 0n;
  for (const bytes of sizes.values()) total += bytes;
  return total;
}

export const checkPeaks = (limits: readonly EvictionLimit[], { pod, containers, volumes }: Peaks): EvictionCheck[] =>
  checkLimits(limits, {
    emptyDir: (name) => volumes.get(name),
    pod: () => pod,
    container: (name) => containers.get(name),
  });
