import { MEBIBYTE } from '../kube/bytes.js';
import type { JsonObject } from '../kube/json.js';
import { mergeBucket, mergeBuckets, type Bucket } from '../usage/buckets.js';
import { writeUsageObject } from '../usage/format.js';
import { recordOf, type ProposalSettings } from './proposal.js';
import { openStored } from './stored-usage.js';
import type { Moment, WatchedWorkload } from './workload.js';

const SMALLEST_RISE = 4n * MEBIBYTE;

/** By a fiftieth, which the headroom covers many times over. */
const rose = (before: bigint | undefined, after: bigint | undefined): boolean =>
  after !== undefined &&
  (before === undefined || (after - before >= SMALLEST_RISE && (after - before) * 50n >= before));

function anyRose(before: ReadonlyMap<string, bigint>, after: ReadonlyMap<string, bigint>): boolean {
  if (before !== after) for (const [name, bytes] of after) if (rose(before.get(name), bytes)) return true;
  return false;
}

/** Whether a bucket adds enough to the stored one to be worth a write. */
function addsTo(stored: Bucket | undefined, observed: Bucket): boolean {
  if (stored?.start !== observed.start) return true;
  const merged = mergeBucket(stored, observed);
  return (
    merged.evictionCount > stored.evictionCount ||
    merged.smallestNode !== stored.smallestNode ||
    rose(stored.peaks.pod, merged.peaks.pod) ||
    anyRose(stored.peaks.containers, merged.peaks.containers) ||
    anyRose(stored.peaks.volumes, merged.peaks.volumes) ||
    anyRose(stored.charged, merged.charged)
  );
}

/** All that an object depends on, apart from its buckets. */
export function reviewKey({ newest, leftOut }: WatchedWorkload, { headroomPerMille, quota }: ProposalSettings): string {
  const limits = newest?.shape.limits.map(({ name, limit }) => `${name ?? ''}=${limit.nanos}`);
  return [headroomPerMille, quota, leftOut?.why, newest?.shape.request, limits].join(' ');
}

/**
 * A quick test, made for every workload in every round, of whether `nextObject` may find something to do. `urgent` ones
 * have news. The others only enter a new bucket, as all workloads do at once, or leave an old one.
 */
export function urgencyOf(
  workload: WatchedWorkload,
  settings: ProposalSettings,
  { now, windowMs }: Moment,
): 'urgent' | 'routine' | undefined {
  const { stored, observed } = workload;
  const latest = observed.at(-1);
  if (stored === undefined) return latest && 'urgent';
  const asIfSame = stored.latest && latest && { ...stored.latest, start: latest.start };
  if (latest !== undefined && addsTo(asIfSame, latest)) return 'urgent';
  const hasOtherBucket = observed.some(({ start }) => start !== stored.latest?.start);
  const hasExpired = (stored.oldestStart ?? 0) <= now - windowMs;
  return hasOtherBucket || hasExpired || workload.reviewedFor !== reviewKey(workload, settings) ? 'routine' : undefined;
}

/** The object to store, with the stored one merged in. `expired` if nothing is left in it, and `same` if no write is due. */
export function nextObject(
  workload: WatchedWorkload,
  settings: ProposalSettings,
  { now, windowMs }: Moment,
): JsonObject | 'expired' | 'same' {
  const { stored, observed } = workload;
  const { metadata, record: before } = stored === undefined ? {} : openStored(stored, now);
  const kept = mergeBuckets(before?.buckets ?? [], now, windowMs);
  const storedAs = ({ start }: Bucket): Bucket | undefined => kept.find((bucket) => bucket.start === start);
  if (before !== undefined && !observed.some((bucket) => addsTo(storedAs(bucket), bucket))) {
    const unchanged = recordOf(workload, kept, before, settings);
    if (unchanged && JSON.stringify(writeUsageObject(unchanged)) === JSON.stringify(writeUsageObject(before))) {
      return 'same';
    }
  }
  const lastSample = workload.lastSample;
  const fresh = observed.map((bucket, index) => (index < observed.length - 1 ? bucket : { ...bucket, lastSample }));
  const record = recordOf(workload, mergeBuckets([...kept, ...fresh], now, windowMs), before, settings);
  if (record === undefined) return 'expired';
  const object = writeUsageObject(record);
  return stored === undefined
    ? object
    : { ...object, metadata: { ...metadata, resourceVersion: stored.resourceVersion } };
}
