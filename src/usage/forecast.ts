/** A smaller change is a trickle of logs between two real steps. */
const SMALLEST_STEP = 0.01;
/** The kubelet measures a volume every one to two minutes, so growth shows as steps up to that far apart. */
const LONGEST_PAUSE_MS = 180_000;
/** Two samples can fall within one burst, such as a download at start-up. Rises this far apart are not one. */
const SHORTEST_TREND_MS = 45_000;

/** How fast something fills up, from samples of the share of it that is used. */
export class Forecast {
  private share = Number.NaN;
  private time = 0;
  /** The most that was used before the last drop. Use that fell back from there once is likely to do so again. */
  private turnedAt = 0;
  private firstRise = 0;
  /** Shares per millisecond, of the latest rise and of the one before it. */
  private rate = 0;
  private previousRate = 0;

  add(time: number, share: number): void {
    const step = share - this.share;
    if (Math.abs(step) < SMALLEST_STEP) return;
    if (step < 0) this.turnedAt = Math.max(this.turnedAt, this.share);
    const continues = step > 0 && this.isRising(time);
    if (!continues) this.firstRise = time;
    this.previousRate = continues ? this.rate : 0;
    this.rate = step > 0 ? step / Math.max(1, time - this.time) : 0;
    this.share = share;
    this.time = time;
  }

  /** Milliseconds until it is full, or undefined if it is not growing. It takes the slower of the last two rises. */
  timeLeft(now: number): number | undefined {
    if (!this.isRising(now)) return undefined;
    const rate = this.previousRate > 0 ? Math.min(this.rate, this.previousRate) : this.rate;
    return Math.max(0, (1 - this.share) / rate);
  }

  /** Whether it has kept rising to new highs, at a rate that fills it within `horizonMs`. */
  isOnCourse(now: number, horizonMs: number): boolean {
    const isTrend = this.time - this.firstRise >= SHORTEST_TREND_MS && this.share > this.turnedAt + SMALLEST_STEP;
    return isTrend && (this.timeLeft(now) ?? Infinity) <= horizonMs;
  }

  private isRising(now: number): boolean {
    return this.rate > 0 && now - this.time <= LONGEST_PAUSE_MS;
  }
}
