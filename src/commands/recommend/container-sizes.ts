import { atMost, floorBytes } from '../../kube/bytes.js';
import type { DiskBounds } from '../../kube/limit-range.js';
import { isLongRunning, type Container, type Pod } from '../../kube/pod.js';
import { divideAwayFromZero, NANO } from '../../kube/quantity.js';
import { DISK } from '../../kube/resources.js';
import { higher, type Peaks } from '../../usage/peaks.js';
import { roundUpSize, sizeFor } from '../../usage/sizing.js';

/** The peaks that a proposal covers, and how freely it may change what is there. */
export interface SizingBasis {
  /** Outliers and suspected leaks are left out of these two. */
  readonly peaks: Peaks;
  readonly charged: ReadonlyMap<string, bigint>;
  /** What is added to a peak, in thousandths of it. */
  readonly headroomPerMille: number;
  /** The least that a container requests, in bytes. */
  readonly minimum: bigint;
  /** Whether the peaks are known well enough to lower a request, or to give an emptyDir its first sizeLimit. */
  readonly mayTighten: boolean;
  readonly mayRaiseLimits: boolean;
}

/** One container's sizes, in bytes. */
export interface ContainerSizes {
  readonly container: Container;
  /** Why its request is left as it is, if so. */
  readonly kept: 'injected' | 'zero-limit' | 'init' | undefined;
  readonly current: bigint | undefined;
  readonly limit: bigint | undefined;
  request: bigint;
  /** The part of `request` that stands for volumes and the rest of the pod. */
  shared: bigint;
}

export const atLeast = (bytes: bigint, ...bounds: (bigint | undefined)[]): bigint =>
  bounds.reduce<bigint | undefined>(higher, bytes) ?? bytes;

/** The API server refuses a request above the limit, so the limit goes up with it. */
export const raisedLimit = ({ kept, limit, request }: ContainerSizes): bigint | undefined =>
  kept === undefined && limit !== undefined && request > limit ? request : undefined;

function startingPoint(container: Container, template: Pod | undefined): ContainerSizes {
  const written = template?.containers.find(({ name }) => name === container.name);
  const current = container.requests.get(DISK)?.quantity.units;
  const limit = floorBytes(container.limits.get(DISK)?.quantity);
  let kept: ContainerSizes['kept'];
  if (template !== undefined && written === undefined) kept = 'injected';
  // A request needs a limit above 0, and that would switch on a check that 0 switches off.
  else if (limit === 0n) kept = 'zero-limit';
  // Samples rarely catch an init container at work, so they are no reason to change what someone wrote.
  else if (container.role === 'init' && (written ?? container).requests.has(DISK)) kept = 'init';
  return { container, kept, current, limit, request: current ?? 0n, shared: 0n };
}

const sized = (peak: bigint | undefined, basis: SizingBasis): bigint =>
  peak === undefined ? 0n : sizeFor(peak, basis.headroomPerMille);

/** What the container's writable layer and logs need, without the volumes that it is charged. */
const ownNeed = ({ container }: ContainerSizes, basis: SizingBasis): bigint =>
  sized(basis.peaks.containers.get(container.name), basis);

function requestFor(sizes: ContainerSizes, bounds: DiskBounds, basis: SizingBasis): bigint {
  const { container, current, limit } = sizes;
  const forRatio = limit !== undefined && bounds.ratio ? divideAwayFromZero(limit * NANO, bounds.ratio.nanos) : 0n;
  const least = roundUpSize(atLeast(basis.minimum, bounds.min?.units, forRatio));
  const wanted = atLeast(sized(basis.charged.get(container.name), basis), least, basis.mayTighten ? 0n : current);
  // Volumes do not count toward a container's limit, so only its own use is a reason to pass that.
  const ceiling = limit !== undefined && basis.mayRaiseLimits ? atLeast(limit, ownNeed(sizes, basis)) : limit;
  return atMost(wanted, ceiling, floorBytes(bounds.max));
}

function longRunningTotal(all: readonly ContainerSizes[], of = ({ request }: ContainerSizes) => request): bigint {
  return all.reduce((total, each) => total + (isLongRunning(each.container) ? of(each) : 0n), 0n);
}

/** Calls `visit` for each plain init container, with what the sidecars that run beside it request. */
function eachInit(all: readonly ContainerSizes[], visit: (init: ContainerSizes, beside: bigint) => void): void {
  let sidecars = 0n;
  for (const each of all) {
    if (each.container.role === 'sidecar') sidecars += each.request;
    if (each.container.role === 'init') visit(each, sidecars);
  }
}

/** A patch restarts the pods, which is not worth it for requests that suffice and are at most a tenth too high. */
function areGoodEnough(all: readonly ContainerSizes[], target: bigint, basis: SizingBasis): boolean {
  const [current, proposed] = [longRunningTotal(all, (each) => each.current ?? 0n), longRunningTotal(all)];
  const suffices = (each: ContainerSizes): boolean =>
    each.kept !== undefined ||
    (each.current ?? -1n) >= atMost(each.request, atLeast(ownNeed(each, basis), basis.minimum));
  return all.every(suffices) && current >= atMost(target, proposed) && current * 10n <= proposed * 11n;
}

/**
 * Fits the requests that `sizeFor` gives, the same as the monitor's, to a pod's limits and LimitRanges. The kubelet ranks
 * a pod by its total, so what one container cannot request goes to another that has room, and above a limit only if
 * none has.
 */
export function sizeContainers(
  pod: Pod,
  template: Pod | undefined,
  bounds: DiskBounds,
  basis: SizingBasis,
): ContainerSizes[] {
  const all = pod.containers.map((container) => startingPoint(container, template));
  const chargeOf = ({ container }: ContainerSizes): bigint => basis.charged.get(container.name) ?? 0n;
  const takers = all
    .filter(({ kept, container }) => kept === undefined && isLongRunning(container))
    .sort((first, second) => Number(chargeOf(second) - chargeOf(first)));
  for (const taker of takers) taker.request = requestFor(taker, bounds, basis);

  const [target, most] = [sized(basis.peaks.pod, basis), floorBytes(bounds.max)];
  const cover = (ceiling: (taker: ContainerSizes) => bigint | undefined): void => {
    for (const taker of takers) {
      const shortfall = target - longRunningTotal(all);
      if (shortfall <= 0n) return;
      taker.request = atLeast(taker.request, atMost(roundUpSize(taker.request + shortfall), ceiling(taker)));
    }
  };
  cover(({ limit }) => limit ?? most);
  let initPeak = 0n;
  eachInit(all, ({ kept, request }, beside) => (initPeak = atLeast(initPeak, beside + (kept ? request : 0n))));
  if (initPeak < target && basis.mayRaiseLimits) cover(() => most);

  const total = longRunningTotal(all);
  eachInit(all, (init, beside) => {
    if (init.kept === undefined) init.request = atMost(requestFor(init, bounds, basis), total - beside, init.limit);
  });
  if (areGoodEnough(all, target, basis)) return all.map((each) => ({ ...each, request: each.current ?? 0n }));
  const withoutVolumes = { ...basis, charged: basis.peaks.containers, mayTighten: true };
  for (const taker of takers) {
    const coversMore = taker.request !== taker.current && taker.request > requestFor(taker, bounds, withoutVolumes);
    if (coversMore) taker.shared = taker.request - ownNeed(taker, basis);
  }
  return all;
}
