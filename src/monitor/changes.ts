// Decides when an EphemeralUsage is worth a write. After its first days, steady use causes one only when a new bucket begins.
import type { JsonObject } from '../kube/json.js';
import { DAY_MILLISECONDS } from '../text/duration.js';
import { bucketStart, mergeBucket, mergeBuckets, type Bucket, type SampleTime } from '../usage/buckets.js';
import { writeUsageObject } from '../usage/format.js';
import type { NeedHistory } from '../usage/need/history.js';
import { isSameLevel, rose, type Sizes } from '../usage/peaks.js';
import { recordOf } from '../usage/record.js';
import { openStored } from '../inventory/stored-usage.js';
import type { WatchedWorkload } from '../inventory/watched-workload.js';

export interface WriteSettings {
  readonly headroomPerMille: number;
  /** The name of a ResourceQuota in the namespace that counts disk requests. */
  readonly quota: string | undefined;
}

/** What a workload held when its object was last worked out. */
export interface WriteState {
  /** All that the object depends on, apart from the peaks and the samples. */
  readonly key: string;
  readonly use: number | undefined;
  readonly history: NeedHistory;
  readonly revisions: number;
}

const writeStates = new WeakMap<WatchedWorkload, WriteState>();

function anyRose(before: Sizes, after: Sizes): boolean {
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
    merged.pods !== stored.pods ||
    rose(stored.unrotatedLogs, merged.unrotatedLogs) ||
    rose(stored.peaks.pod, merged.peaks.pod) ||
    anyRose(stored.peaks.containers, merged.peaks.containers) ||
    anyRose(stored.peaks.volumes, merged.peaks.volumes) ||
    anyRose(stored.charged, merged.charged)
  );
}

/** Whether a restart would lose a sample that can matter later, even if the need is the same now. */
function hasNewSamples(before: NeedHistory, after: NeedHistory): boolean {
  if (before === after) return false;
  const runsAndLeak = ({ batch, leak }: NeedHistory): string => {
    const leakFacts = leak && [leak.limit, leak.peakSince, Math.floor(leak.seenAt / DAY_MILLISECONDS)];
    return JSON.stringify([batch?.samples.map(({ bytes }) => bytes), batch?.succeeded, leakFacts]);
  };
  if (runsAndLeak(before) !== runsAndLeak(after)) return true;
  // Until a level has been held, any lower reading replaces the first sample.
  if ((before.service?.held === undefined) !== (after.service?.held === undefined)) return true;
  const earlier = before.service?.samples ?? [];
  const later = after.service?.samples ?? [];
  return (
    earlier.length !== later.length || later.some(({ bytes }, index) => !isSameLevel(earlier[index]?.bytes, bytes))
  );
}

function writeStateOf(workload: WatchedWorkload, { headroomPerMille, quota }: WriteSettings): WriteState {
  const { newest, room, scheduling, history, revisions } = workload;
  const need = workload.need(headroomPerMille);
  const limits = newest?.shape.limits.map(({ name, limit }) => `${name ?? ''}=${limit.nanos}`);
  const key = [need?.headroomPerMille, quota, room?.bytes, newest?.shape.key, scheduling?.priority, limits].join(' ');
  return { key, use: need?.use, history, revisions };
}

const isNews = (before: WriteState, after: WriteState): boolean =>
  before.revisions !== after.revisions || hasNewSamples(before.history, after.history);

/**
 * A quick test, made for every workload in every round, of whether `nextObject` may find something to do. `urgent` ones
 * have news. The others only enter a new bucket, as all workloads do at once, or leave an old one.
 */
export function urgencyOf(
  workload: WatchedWorkload,
  settings: WriteSettings,
  { now, windowMs }: SampleTime,
): 'urgent' | 'routine' | undefined {
  const { stored, observed } = workload;
  const latest = observed.at(-1);
  if (stored === undefined) return latest && 'urgent';
  const asIfSame = stored.latest && latest && { ...stored.latest, start: latest.start };
  if (latest !== undefined && addsTo(asIfSame, latest)) return 'urgent';
  const before = writeStates.get(workload);
  if (before === undefined) return workload.room === undefined ? 'routine' : 'urgent';
  const after = writeStateOf(workload, settings);
  if (isNews(before, after) || before.key !== after.key || !isSameLevel(before.use, after.use)) return 'urgent';
  const hasOtherBucket = observed.some(({ start }) => start !== stored.latest?.start);
  const hasExpired = (stored.oldestStart ?? 0) <= now - windowMs;
  return hasOtherBucket || hasExpired ? 'routine' : undefined;
}

function objectFor(
  workload: WatchedWorkload,
  state: WriteState,
  settings: WriteSettings,
  sampleTime: SampleTime,
): JsonObject | 'expired' | 'same' {
  const { stored, observed } = workload;
  const { metadata, record: before } = stored === undefined ? {} : openStored(stored, sampleTime.now);
  const kept = mergeBuckets(before?.buckets ?? [], sampleTime.now, sampleTime.windowMs);
  const storedAs = ({ start }: Bucket): Bucket | undefined => kept.find((bucket) => bucket.start === start);
  const inputs = { ...workload.proposalInputs(settings.headroomPerMille), quota: settings.quota };
  const lastState = writeStates.get(workload) ?? { ...state, history: before?.history ?? {}, revisions: 0 };
  if (before !== undefined && !isNews(lastState, state) && !observed.some((each) => addsTo(storedAs(each), each))) {
    const unchanged = recordOf({ ...before, buckets: kept }, inputs);
    if (unchanged && JSON.stringify(writeUsageObject(unchanged)) === JSON.stringify(writeUsageObject(before)))
      return 'same';
  }
  const record = recordOf(workload.draftRecord(before, sampleTime), inputs);
  if (record === undefined) return 'expired';
  const object = writeUsageObject(record);
  if (stored === undefined) return object;
  return { ...object, metadata: { ...metadata, resourceVersion: stored.resourceVersion } };
}

export interface NextObject {
  /** With the stored one merged in. `expired` if nothing is left in it, and `same` if no write is due. */
  readonly object: JsonObject | 'expired' | 'same';
  /** Call it once the API server holds the object. More may have been measured by then. */
  markStored(): void;
}

export function nextObject(workload: WatchedWorkload, settings: WriteSettings, sampleTime: SampleTime): NextObject {
  const state = writeStateOf(workload, settings);
  const { observed } = workload;
  return {
    object: objectFor(workload, state, settings, sampleTime),
    markStored() {
      writeStates.set(workload, state);
      // Only the current bucket can still change.
      const current = bucketStart(sampleTime.now, sampleTime.windowMs);
      workload.observed = workload.observed.filter((bucket) => bucket.start === current || !observed.includes(bucket));
    },
  };
}
