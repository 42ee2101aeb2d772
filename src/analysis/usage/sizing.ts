import { atMost, floorBytes, MEBIBYTE } from '../../kube/bytes.js';
import type { DiskBounds } from '../../kube/limit-range.js';
import { isLongRunning, type Container, type Pod } from '../../kube/pod.js';
import { divideAwayFromZero, NANO } from '../../kube/quantity.js';
import { DISK } from '../../kube/resources.js';
import type { Peaks } from './usage-history.js';

export interface SizingOptions {
  /** What is added to a peak, in thousandths of it. */
  readonly headroomPerMille: number;
  /** The least that a container requests, in bytes. */
  readonly minimum: bigint;
}

/** One container's figures, in bytes. */
export interface Sizing {
  /** The template's, or the running pod's where the template lacks it or could not be read. */
  readonly container: Container;
  /** Why its request is left as it is, if so. */
  readonly kept: 'injected' | 'zero-limit' | 'init' | undefined;
  /** Undefined if it was never seen running. */
  readonly peak: bigint | undefined;
  readonly current: bigint | undefined;
  readonly limit: bigint | undefined;
  request: bigint;
  /** The part of `request` that stands for volumes and the rest of the pod. */
  shared: bigint;
}

const atLeast = (figure: bigint, ...bounds: (bigint | undefined)[]): bigint =>
  bounds.reduce<bigint>((most, bound) => (bound !== undefined && bound > most ? bound : most), figure);

/** Up to a figure that a person would write. It adds at most 1Mi or 5%. */
function roundUp(bytes: bigint): bigint {
  const mebibytes = atLeast(divideAwayFromZero(bytes, MEBIBYTE), 1n);
  const step = mebibytes >= 20_480n ? 1024n : mebibytes >= 2000n ? 100n : mebibytes >= 200n ? 10n : 1n;
  return divideAwayFromZero(mebibytes, step) * step * MEBIBYTE;
}

export const withHeadroom = (bytes: bigint, { headroomPerMille }: SizingOptions): bigint =>
  divideAwayFromZero(bytes * BigInt(1000 + headroomPerMille), 1000n);

function startingPoint(running: Container, template: Pod | undefined, peaks: Peaks): Sizing {
  const written = template?.containers.find(({ name }) => name === running.name);
  const container = written ?? running;
  // Admission may add figures that the template does not have.
  const current = (container.requests.get(DISK) ?? running.requests.get(DISK))?.quantity.units;
  const limit = floorBytes((container.limits.get(DISK) ?? running.limits.get(DISK))?.quantity);
  let kept: Sizing['kept'];
  if (template !== undefined && written === undefined) kept = 'injected';
  // A request needs a limit above 0, and that would switch on a check that 0 switches off.
  else if (limit === 0n) kept = 'zero-limit';
  // Samples rarely catch an init container at work, so they are no reason to change what someone wrote.
  else if (container.role === 'init' && container.requests.has(DISK)) kept = 'init';
  return {
    container,
    kept,
    peak: peaks.containers.get(running.name),
    current,
    limit,
    request: current ?? 0n,
    shared: 0n,
  };
}

function ownRequest({ peak = 0n, limit }: Sizing, bounds: DiskBounds, options: SizingOptions): bigint {
  const needed = withHeadroom(peak, options);
  const forRatio = limit !== undefined && bounds.ratio ? divideAwayFromZero(limit * NANO, bounds.ratio.nanos) : 0n;
  const rounded = roundUp(atLeast(needed, options.minimum, bounds.min?.units, forRatio));
  // Only measured use passes a limit; rounding and the minimum do not.
  if (limit === undefined || needed <= limit) return atMost(rounded, limit, floorBytes(bounds.max));
  return atMost(roundUp(needed), floorBytes(bounds.max));
}

/** Those that mount the fullest volume come first, and app containers before sidecars. */
function receivers(sizings: readonly Sizing[], peaks: Peaks): Sizing[] {
  const mounted = ({ container }: Sizing): bigint =>
    atLeast(0n, ...container.mounts.map((name) => peaks.volumes.get(name)));
  const isSidecar = ({ container }: Sizing): number => Number(container.role === 'sidecar');
  return sizings
    .filter(({ kept, container }) => kept === undefined && isLongRunning(container))
    .sort((first, second) => Number(mounted(second) - mounted(first)) || isSidecar(first) - isSidecar(second));
}

function longRunningTotal(sizings: readonly Sizing[]): bigint {
  return sizings.reduce((total, { container, request }) => total + (isLongRunning(container) ? request : 0n), 0n);
}

/** Adds to these containers, each up to its ceiling, until the long-running ones request `target` between them. */
function cover(
  all: readonly Sizing[],
  target: bigint,
  takers: readonly Sizing[],
  ceiling: (taker: Sizing) => bigint | undefined,
): void {
  for (const taker of takers) {
    const shortfall = target - longRunningTotal(all);
    if (shortfall <= 0n) return;
    const request = atLeast(taker.request, atMost(roundUp(taker.request + shortfall), ceiling(taker)));
    taker.shared += atMost(request - taker.request, shortfall);
    taker.request = request;
  }
}

/** Calls `visit` for each plain init container, with what the sidecars that run beside it request. */
function eachInit(sizings: readonly Sizing[], visit: (init: Sizing, beside: bigint) => void): void {
  let sidecars = 0n;
  for (const sizing of sizings) {
    if (sizing.container.role === 'sidecar') sidecars += sizing.request;
    if (sizing.container.role === 'init') visit(sizing, sidecars);
  }
}

/** A patch restarts the pods, which is not worth it for requests that suffice and are at most a tenth too high. */
function areGoodEnough(sizings: readonly Sizing[], target: bigint, options: SizingOptions): boolean {
  const asTheyAre = sizings.map((sizing) => ({ ...sizing, request: sizing.current ?? 0n }));
  const [current, proposed] = [longRunningTotal(asTheyAre), longRunningTotal(sizings)];
  const suffices = ({ container, kept, peak = 0n, request }: Sizing): boolean => {
    const own = atMost(request, atLeast(withHeadroom(peak, options), options.minimum));
    return kept !== undefined || (container.requests.get(DISK)?.quantity.units ?? -1n) >= own;
  };
  return sizings.every(suffices) && current >= atMost(target, proposed) && current * 10n <= proposed * 11n;
}

/**
 * Requests that add up to the pod's peak plus headroom, since the kubelet ranks a pod by its total. Each container covers
 * its own peak. What is left over goes where a limit leaves room, and above a limit only if there is no room anywhere.
 */
export function sizeContainers(
  running: Pod,
  template: Pod | undefined,
  peaks: Peaks,
  bounds: DiskBounds,
  options: SizingOptions,
): Sizing[] {
  const sizings = running.containers.map((container) => startingPoint(container, template, peaks));
  const takers = receivers(sizings, peaks);
  for (const taker of takers) taker.request = ownRequest(taker, bounds, options);

  const target = withHeadroom(peaks.pod, options);
  const most = floorBytes(bounds.max);
  cover(sizings, target, takers, ({ limit }) => limit ?? most);
  let initPeak = 0n;
  eachInit(sizings, ({ kept, request }, beside) => (initPeak = atLeast(initPeak, beside + (kept ? request : 0n))));
  if (initPeak < target) cover(sizings, target, takers, () => most);

  const total = longRunningTotal(sizings);
  eachInit(sizings, (init, beside) => {
    if (init.kept === undefined) init.request = atMost(ownRequest(init, bounds, options), total - beside, init.limit);
  });
  if (!areGoodEnough(sizings, target, options)) return sizings;
  return sizings.map((sizing) => ({ ...sizing, request: sizing.current ?? 0n, shared: 0n }));
}
