import { MEBIBYTE } from '../kube/bytes.js';
import type { Eviction } from './buckets.js';

/** Of two pods, neither can be called the odd one. */
const FEWEST_PEERS = 3;
// Small pods differ by large factors, and reserving this much more hurts nobody.
const OUTLIER_MARGIN = 64n * MEBIBYTE;

/**
 * The use that nine in ten of a workload's pods stay within, and at least all but one. `uses` are of pods that run at
 * the same time, since a new release may rightly need more than the last. Undefined if there are too few to compare.
 */
export function usualUse(uses: readonly bigint[]): bigint | undefined {
  if (uses.length < FEWEST_PEERS) return undefined;
  const descending = uses.toSorted((first, second) => (first < second ? 1 : first > second ? -1 : 0));
  return descending[Math.max(1, Math.floor(uses.length / 10))];
}

export const isOutlier = (use: bigint, usual: bigint | undefined): boolean =>
  usual !== undefined && use > 2n * usual + OUTLIER_MARGIN;

const RISES_OF_A_TREND = 4;
/** Growth is over once this many of its usual gaps have passed with no new high. */
const QUIET_GAPS = 3;
/** Shorter growth is taken for a start-up, such as a download. */
const SHORTEST_LEAK_MS = 10 * 60_000;

/**
 * Tells whether one pod keeps reaching new highs. It goes by the pod's own pace, so it sees a leak of a gigabyte a
 * minute and one of a gigabyte a month alike. A burst, a sawtooth and a trickle of logs beside a large file are no growth.
 */
export class Growth {
  private high: bigint | undefined;
  /** When the last few new highs were seen. */
  private rises: readonly number[] = [];
  private since = 0;
  private until = 0;

  add(time: number, bytes: bigint): void {
    if (this.high === undefined) this.high = bytes;
    if (bytes - this.high < MEBIBYTE || (bytes - this.high) * 50n < this.high) return;
    this.high = bytes;
    this.rises = [...this.rises.slice(1 - RISES_OF_A_TREND), time];
    if (this.rises.length < RISES_OF_A_TREND) {
      if (this.isGrowing(time)) this.assumeGrowing(this.since, time);
      return;
    }
    const gaps = this.rises.slice(1).map((rise, index) => rise - (this.rises[index] ?? rise));
    const [, median = 0] = gaps.sort((first, second) => first - second);
    if (!this.isGrowing(time)) this.since = time - median * gaps.length;
    this.until = time + QUIET_GAPS * median;
  }

  /** For a pod that was known to grow before these samples began. A steady leak reaches a new high in a fiftieth of its age. */
  assumeGrowing(since: number, now: number): void {
    this.since = since;
    this.until = now + (now - since) / 10;
  }

  /** Whether it reached a new high after `time`. */
  roseAfter(time: number): boolean {
    return (this.rises.at(-1) ?? time) > time;
  }

  isGrowing(now: number): boolean {
    return now < this.until;
  }

  /** Ask only of a pod that is meant to run for ever: a job that grows and then finishes is no leak. */
  looksLikeLeak(now: number): boolean {
    return this.isGrowing(now) && now - this.since >= SHORTEST_LEAK_MS;
  }
}

/** Whether a limit was raised after an eviction, and the pod then filled the new one too. `evictions` are oldest first. */
export function fillsEveryLimit(evictions: readonly Eviction[]): boolean {
  return evictions.some(({ cause, name, limit }, index) =>
    evictions
      .slice(index + 1)
      .some((later) => later.cause === cause && later.name === name && (later.limit ?? 0n) > (limit ?? 0n)),
  );
}
