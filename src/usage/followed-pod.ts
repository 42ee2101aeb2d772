import type { Sizes } from './peaks.js';
import type { PodShape } from './pod-shape.js';

/** A pod, and what a history needs to remember of it from one round of readings to the next. */
export class FollowedPod {
  /** The sum of what its containers were last charged. Undefined until it has been read. */
  level: bigint | undefined;
  /** Whether that reading is from this round. */
  isFresh = false;
  /** What `level` is made of. It is kept only while that is above the believed use. */
  charged: Sizes | undefined;
  /** When it was last known not to be in a jump. */
  lowAt: number;
  hasUnrotatedLogs = false;
  hasEnded = false;

  constructor(
    readonly uid: string,
    readonly name: string,
    readonly shape: PodShape,
    /** In milliseconds since 1970. */
    readonly created: number,
    now: number,
  ) {
    // The API server rounds a creation time down to the second.
    this.lowAt = Math.min(now, created + 1000);
  }
}
