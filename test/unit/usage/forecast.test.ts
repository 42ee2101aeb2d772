import { describe, expect, test } from 'vitest';
import { Forecast } from '../../../src/usage/forecast.js';

/** The share of a limit that is used, by the second. */
type Shape = (seconds: number) => number;

const INTERVAL = 30;
/** The time for which a harmless shape runs, alone or before a leak. */
const HALF_HOUR = 1800;

const flat =
  (share: number): Shape =>
  () =>
    share;
const steps =
  (size: number, every: number, top: number): Shape =>
  (seconds) =>
    Math.min(top, size * Math.floor(seconds / every));
const download =
  (share: number, takes: number): Shape =>
  (seconds) =>
    share * Math.min(1, seconds / takes);
const sawtooth =
  (top: number, period: number, floor = 0): Shape =>
  (seconds) =>
    floor + ((top - floor) * (seconds % period)) / period;

const HARMLESS: Record<string, Shape> = {
  'flat at 0%': flat(0),
  'flat at 50%': flat(0.5),
  'flat at 85%': flat(0.85),
  'one step to 70%': steps(0.7, 100, 0.7),
  'a file of 70% that is written and deleted': (seconds) => (seconds > 300 && seconds < 900 ? 0.7 : 0),
  'steps of 10% every two minutes, to 60%': steps(0.1, 120, 0.6),
  'steps of 25% every five minutes, to 75%': steps(0.25, 300, 0.75),
  'a download to 30% in 20 s': download(0.3, 20),
  'a download to 30% in one minute': download(0.3, 60),
  'a download to 30% in 90 s': download(0.3, 90),
  'a download to 30% in three minutes': download(0.3, 180),
  'a download to 50% in five minutes': download(0.5, 300),
  'a download to 70% in ten minutes': download(0.7, 600),
  'a sawtooth to 30% every two minutes': sawtooth(0.3, 120),
  'a sawtooth to 40% every three minutes': sawtooth(0.4, 180),
  'a sawtooth to 60% every five minutes': sawtooth(0.6, 300),
  'a sawtooth to 70% every ten minutes': sawtooth(0.7, 600),
  'a sawtooth from 50% to 75% every five minutes': sawtooth(0.75, 300, 0.5),
};

/** It goes on from where `before` was, and reaches the limit in `takes` seconds. */
function leakAfter(before: Shape, takes: number): Shape {
  const from = before(HALF_HOUR);
  return (seconds) => (seconds < HALF_HOUR ? before(seconds) : from + ((1 - from) * (seconds - HALF_HOUR)) / takes);
}

/** The seconds between a kubelet's measurements, which repeat. */
const KUBELETS = {
  'every 10 s': [10],
  'every 30 s': [30],
  'every 45 s': [45],
  'every minute': [60],
};
/** The kubelet adds up to a minute of jitter to the time between two measurements of a volume. */
const JITTERED = [70, 110, 85, 120, 60, 95, 65];

/** Twenty ways in which those measurements can fall against the shape and against our samples. */
const timings = (gaps: number[]) =>
  [0.1, 0.3, 0.5, 0.7, 0.9].flatMap((phase) =>
    [0, 10, 20, 29].map((delay) => ({ gaps, first: phase * gaps.reduce((sum, gap) => sum + gap), delay })),
  );

/** The kubelet evicts on the first measurement above the limit. */
function play(shape: Shape, until: number, { gaps, first, delay }: ReturnType<typeof timings>[number], peers: number) {
  const forecast = new Forecast(INTERVAL * 1000);
  const warnedAt: number[] = [];
  let sampledAt = delay - INTERVAL;
  let measuredAt = first - gaps.reduce((sum, gap) => sum + gap);
  for (let turn = 0; measuredAt < until && shape(Math.max(0, measuredAt)) <= 1; turn++) {
    const share = shape(Math.max(0, measuredAt));
    measuredAt += gaps[turn % gaps.length]!;
    for (; sampledAt < measuredAt; sampledAt += INTERVAL) {
      forecast.add(sampledAt * 1000, share, () => peers);
      if (forecast.isDue(sampledAt * 1000)) warnedAt.push(sampledAt);
    }
  }
  return { evictedAt: measuredAt, warnedAt };
}

/** In how many of the twenty runs it was warned, from the second `after` on. */
function falseWarnings(shape: Shape, gaps: number[], { peers = 0, after = 0 } = {}): number {
  const runs = timings(gaps).map((timing) => play(shape, HALF_HOUR, timing, peers));
  return runs.filter(({ warnedAt }) => warnedAt.some((seconds) => seconds >= after)).length;
}

/** In how many of the twenty runs the leak was not warned a minute before the eviction. */
function missedWarnings(before: Shape, takes: number, gaps: number[], peers = 0): number {
  const runs = timings(gaps).map((timing) => play(leakAfter(before, takes), 100_000, timing, peers));
  const isInTime = ({ warnedAt, evictedAt }: (typeof runs)[number]) =>
    warnedAt.some((seconds) => seconds >= HALF_HOUR && seconds <= evictedAt - 60);
  return runs.filter((run) => !isInTime(run)).length;
}

const LEAK_SECONDS = [180, 240, 300, 600, 3600, 36_000];
const total = (count: (shape: Shape) => number) =>
  Object.values(HARMLESS).reduce((sum, shape) => sum + count(shape), 0);

describe.each(Object.entries(KUBELETS))('with a measurement %s', (_, gaps) => {
  test.each(Object.entries(HARMLESS))('%s is never warned, and a leak after it always is', (_, shape) => {
    expect(falseWarnings(shape, gaps)).toBe(0);
    expect(LEAK_SECONDS.map((takes) => missedWarnings(shape, takes, gaps))).toEqual(LEAK_SECONDS.map(() => 0));
  });

  // Until these stop, they cannot be told from a leak.
  test('a steep sawtooth is warned only until it has been seen to turn', () => {
    expect(falseWarnings(sawtooth(0.75, 200), gaps)).toBe(20);
    expect(falseWarnings(sawtooth(0.75, 200), gaps, { after: 900 })).toBe(0);
  });

  test('a large download is not warned if the workload has reached that size before', () => {
    expect(falseWarnings(download(0.6, 150), gaps)).toBeGreaterThan(10);
    expect(falseWarnings(download(0.6, 150), gaps, { peers: 0.6 })).toBe(0);
    expect(missedWarnings(download(0.6, 150), 180, gaps, 0.6)).toBe(0);
  });
});

// A leak of three minutes can then show a single rise before its last minute, just as a harmless step does.
test('with one to two minutes between measurements, these many of 360 runs go wrong', () => {
  expect(total((shape) => falseWarnings(shape, JITTERED))).toBe(2);
  expect(LEAK_SECONDS.map((takes) => total((shape) => missedWarnings(shape, takes, JITTERED)))).toEqual([
    90, 7, 0, 0, 0, 0,
  ]);
});
