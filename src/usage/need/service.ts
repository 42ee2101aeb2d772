import { DAY_MILLISECONDS, HOUR_MILLISECONDS } from '../../text/duration.js';
import { BUCKETS_PER_WINDOW, type SampleTime } from '../buckets.js';
import { isSameLevel, rose } from '../peaks.js';
import { field, list, object, optional, type Static } from '../stored-values.js';
import { endsGrowing, LASTING_READINGS } from './growth.js';
import { BYTE_COUNT, SAMPLE, samplesSince, usualPeak, type Sample } from './samples.js';

const MAX_SAMPLES = 32;

export const SERVICE_HISTORY = object({
  samples: field(list(SAMPLE, MAX_SAMPLES, 'last'), {
    description: 'The peak of each day, oldest first. The time is that of its last rise, so one rise is one sample.',
  }),
  held: optional(BYTE_COUNT, {
    storedAs: 'heldBytes',
    description: 'The level that it has held for twenty readings, or less if it has been read lower since.',
  }),
});

/** What the median replica of a long-running workload has used. */
export type ServiceHistory = Static<typeof SERVICE_HISTORY>;

export const NO_SERVICE_SAMPLES: ServiceHistory = { samples: [] };
/** A weekly peak is seen twice in this time. */
const SAMPLES_LAST_MS = 15 * DAY_MILLISECONDS;
/** A little under a day, so that a nightly peak is a new sample even when it comes early. */
const SAMPLE_PERIOD_MS = 20 * HOUR_MILLISECONDS;

/** What a service needs, before headroom. */
export function serviceUse({ samples, held }: ServiceHistory): number | undefined {
  const usual = usualPeak(samples.map(({ bytes }) => bytes));
  return held === undefined ? usual : Math.max(held, usual ?? 0);
}

/** The last twenty readings, oldest first. Returns `readings` itself if that is the same list. */
export function withReading(readings: readonly number[], bytes: number): readonly number[] {
  const isSame = readings.length === LASTING_READINGS && readings.every((earlier) => earlier === bytes);
  return isSame ? readings : readings.slice(1 - LASTING_READINGS).concat(bytes);
}

const isStep = (from: number | undefined, to: number): boolean => from !== undefined && rose(from, to) && to > 2 * from;

function withNewSample(samples: readonly Sample[], sample: Sample): readonly Sample[] {
  // A service that was scaled to zero for weeks keeps its last sample to compare with.
  const lastTime = samples.at(-1)?.time ?? 0;
  const recent = samplesSince(samples, Math.min(lastTime - 1, sample.time - SAMPLES_LAST_MS));
  // Three samples of one level say as much as fifteen, in less memory.
  const isRepeat = recent.length >= 3 && recent.slice(-3).every(({ bytes }) => isSameLevel(bytes, sample.bytes));
  return [...(isRepeat ? recent.toSpliced(-2, 1) : recent), sample].slice(-MAX_SAMPLES);
}

function withPeak(samples: readonly Sample[], bytes: number, { now, windowMs }: SampleTime): readonly Sample[] {
  const last = samples.at(-1);
  const sample = { time: now, bytes };
  const isNewDay = now - (last?.time ?? 0) >= Math.min(SAMPLE_PERIOD_MS, windowMs / BUCKETS_PER_WINDOW);
  if (last === undefined || isNewDay) return withNewSample(samples, sample);
  if (!rose(last.bytes, bytes)) return samples;
  // The level that a rise began at stays a sample, so that a rollback has something to go back to.
  const before = samples.at(-2);
  const beginsRise = before === undefined || (isStep(last.bytes, bytes) && !isStep(before.bytes, last.bytes));
  return beginsRise ? withNewSample(samples, sample) : samples.with(-1, sample);
}

/** Until it has held a level, the first sample is its lowest reading. */
function withFirstSample(samples: readonly Sample[], bytes: number, now: number): readonly Sample[] {
  const [first, ...rest] = samples;
  return first !== undefined && first.bytes <= bytes ? samples : [{ time: now, bytes }, ...rest];
}

/**
 * Takes in the median replica's latest readings, oldest first. Use counts only once it has stopped growing. Returns
 * `history` itself if nothing changes.
 */
export function withServiceReadings(
  history: ServiceHistory,
  readings: readonly number[],
  sampleTime: SampleTime,
): ServiceHistory {
  const { now } = sampleTime;
  const latest = readings.at(-1) ?? 0;
  let { samples, held } = history;
  if (held === undefined) samples = withFirstSample(samples, latest, now);
  else held = Math.min(held, latest);
  if (!endsGrowing(readings)) {
    if (readings.length === LASTING_READINGS) {
      const level = Math.min(...readings);
      if (held === undefined) samples = samples.with(0, { time: now, bytes: level });
      held = Math.max(level, held ?? 0);
    }
    samples = withPeak(samples, Math.max(...readings), sampleTime);
  }
  return samples === history.samples && held === history.held ? history : { samples, held };
}

/** Takes out what a leak added since `time`, when the service was still at `bytes`. */
export function withoutGrowth({ samples, held }: ServiceHistory, time: number, bytes: number): ServiceHistory {
  // It has leaked from its first reading, so even that says nothing.
  if (held === undefined) return NO_SERVICE_SAMPLES;
  return {
    samples: samples.map((sample) => (sample.time >= time && sample.bytes > bytes ? { ...sample, bytes } : sample)),
    held: Math.min(held, bytes),
  };
}

/** Forgets what has left the window. Returns `history` itself if nothing has. */
export function serviceSince(history: ServiceHistory, since: number): ServiceHistory {
  const samples = samplesSince(history.samples, since);
  if (samples === history.samples) return history;
  return samples.length === 0 ? NO_SERVICE_SAMPLES : { ...history, samples };
}
