import { NANO, type Quantity } from './quantity.js';

export const MEBIBYTE = 1n << 20n;

/** Whole bytes, rounded down, for a value that must not be passed. */
export const floorBytes = (bound: Quantity | undefined): bigint | undefined => bound && bound.nanos / NANO;

/** The least of a value and those of its bounds that exist. */
export function atMost(value: bigint, ...bounds: (bigint | undefined)[]): bigint {
  let least = value;
  for (const bound of bounds) if (bound !== undefined && bound < least) least = bound;
  return least;
}

/** The greatest of a value and those of its bounds that exist. */
export function atLeast(value: bigint, ...bounds: (bigint | undefined)[]): bigint {
  let most = value;
  for (const bound of bounds) if (bound !== undefined && bound > most) most = bound;
  return most;
}
