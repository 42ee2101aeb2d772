// The Date header has whole seconds and takes time to arrive, so a smaller difference shows nothing.
const MEASURABLE_SKEW_MS = 5000;

/**
 * The time by the API server's clock, where ours is wrong. A node with a wrong clock would otherwise replace good
 * certificates, and end exemptions or forget measured use too early.
 */
export class ClusterClock {
  constructor(private readonly server: { serverTime(): number | undefined } | undefined) {}

  /** How far our own clock is ahead, in milliseconds. It is 0 until the API server has answered once. */
  get skew(): number {
    const serverTime = this.server?.serverTime();
    const skew = serverTime === undefined ? 0 : Date.now() - serverTime;
    return Math.abs(skew) < MEASURABLE_SKEW_MS ? 0 : Math.round(skew);
  }

  now(): number {
    return Date.now() - this.skew;
  }
}
