import { atMost } from '../kube/bytes.js';
import { remembering } from '../text/remember.js';
import type { UsageRecord } from './format.js';
import { mergePeaks, mergeSizes, NO_PEAKS, NO_SIZES, type Peaks, type SizeLookup } from './peaks.js';
import { sizeFor } from './sizing.js';

/** What admission knows of a workload. The peaks include outliers and suspected leaks. */
export interface MeasuredUse extends Peaks<SizeLookup> {
  /** The disk request for each container name, with headroom and within the monitor's cap. Empty if it is withheld. */
  readonly proposed: SizeLookup;
}

/**
 * A record as a table of plain numbers, which takes a fraction of the memory of maps. A row is a bucket's start, then
 * what that bucket and all later ones come to: the pod's peak, each container's, each volume's, and each proposed request.
 */
export interface CompactUsage {
  readonly workload: string;
  readonly containers: readonly string[];
  readonly volumes: readonly string[];
  readonly proposed: readonly string[];
  /** Oldest first. Of rows that say the same, only the latest is kept. */
  readonly rows: readonly number[];
}

const UNMEASURED = -1;

// Most workloads have the same few lists of names, and admission finds a shared one in the processor's caches.
const namesIn = remembering((json: string) => JSON.parse(json) as readonly string[]);
const shared = (names: Iterable<string>): readonly string[] => namesIn(JSON.stringify([...names]));

export function compactUsage({ workload, buckets, proposal }: UsageRecord): CompactUsage {
  let [peaks, charged] = [NO_PEAKS, NO_SIZES];
  const newestFirst = buckets.toReversed().map((bucket) => {
    peaks = mergePeaks(peaks, bucket.peaks);
    charged = mergeSizes(charged, bucket.charged);
    return { start: bucket.start, peaks, charged };
  });
  const [containers, volumes] = [shared(peaks.containers.keys()), shared(peaks.volumes.keys())];
  const proposed = [...(proposal?.containers ?? NO_SIZES)];

  const rows: number[][] = [];
  for (const since of newestFirst) {
    // The proposal rests on all buckets. As they expire it must shrink, even if no monitor is left to rewrite it.
    const requests = proposed.map(([name, stored]) => {
      const bytes = since.charged.get(name);
      return bytes === undefined ? undefined : atMost(stored, sizeFor(bytes, proposal?.headroomPerMille ?? 0));
    });
    const sizes = [
      since.peaks.pod,
      ...containers.map((name) => since.peaks.containers.get(name)),
      ...volumes.map((name) => since.peaks.volumes.get(name)),
      ...requests,
    ].map((bytes) => Number(bytes ?? UNMEASURED));
    if (sizes.some((bytes, index) => bytes !== rows[0]?.[index + 1])) rows.unshift([since.start, ...sizes]);
  }
  // A copy has no spare capacity.
  return { workload, containers, volumes, proposed: shared(proposed.map(([name]) => name)), rows: rows.flat().slice() };
}

function bytesAt(rows: readonly number[], position: number): bigint | undefined {
  const bytes = rows[position] ?? UNMEASURED;
  return bytes === UNMEASURED ? undefined : BigInt(bytes);
}

/** Reads a row in place, since every admission asks and few sizes are needed. */
class Columns implements SizeLookup {
  constructor(
    private readonly names: readonly string[],
    private readonly rows: readonly number[],
    private readonly first: number,
  ) {}

  get(name: string): bigint | undefined {
    const column = this.names.indexOf(name);
    return column === -1 ? undefined : bytesAt(this.rows, this.first + column);
  }
}

/** Undefined if nothing was measured within the window. */
export function measuredUseAt(usage: CompactUsage, now: number, windowMs: number): MeasuredUse | undefined {
  const { containers, volumes, proposed, rows } = usage;
  const width = 2 + containers.length + volumes.length + proposed.length;
  let position = 0;
  while ((rows[position] ?? Infinity) <= now - windowMs) position += width;
  if (position >= rows.length) return undefined;

  const containersAt = position + 2;
  const volumesAt = containersAt + containers.length;
  return {
    pod: bytesAt(rows, position + 1),
    containers: new Columns(containers, rows, containersAt),
    volumes: new Columns(volumes, rows, volumesAt),
    proposed: new Columns(proposed, rows, volumesAt + volumes.length),
  };
}
