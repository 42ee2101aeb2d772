import { atMost } from '../../kube/bytes.js';
import { evictionLimits, type EvictionLimit } from '../../kube/eviction.js';
import type { PodFootprint } from '../../kube/footprint.js';
import { isLongRunning, type Pod } from '../../kube/pod.js';
import { NANO } from '../../kube/quantity.js';
import { readable } from '../../kube/resources.js';
import type { KubernetesVersion } from '../../kube/version.js';
import { DAY_MILLISECONDS } from '../../text/duration.js';
import { readableBytes } from '../../text/sizes.js';
import { spanText } from '../../text/span.js';
import { fillsEveryLimit } from '../../usage/outliers.js';
import { checkPeaks, higher, type Peaks } from '../../usage/peaks.js';
import { sizeFor } from '../../usage/sizing.js';
import type { SizingBasis } from './container-sizes.js';
import { hasStopped, type WorkloadUsage } from './usage-history.js';

export interface SizingOptions {
  /** What is added to a peak, in thousandths of it. */
  readonly headroomPerMille: number;
  /** The least that a container requests, in bytes. */
  readonly minimum: bigint;
}

/** One of a workload's templates, past or present, from a ReplicaSet or a ControllerRevision. */
export interface TemplateRevision {
  readonly footprint: PodFootprint;
  /** Milliseconds since 1970. */
  readonly created: number;
}

interface BasisInputs extends SizingOptions {
  readonly revisions: readonly TemplateRevision[];
  readonly kubelet: KubernetesVersion;
  readonly now: number;
  readonly windowMs: number;
}

export interface ExplainedBasis extends SizingBasis {
  /** Why requests are not lowered, if so. */
  readonly doubt: string | undefined;
  /** A printable sentence, if the workload's use looks like a leak. */
  readonly leak: string | undefined;
}

/** Most workloads go through all that they do within a week. */
const ENOUGH_HISTORY_MS = 7 * DAY_MILLISECONDS;
const FULL_PERCENT = 90n;

/** The peaks, cut to what the containers are charged, which leaves out outliers and suspected leaks. */
function usualPeaks({ measured: { peaks, charged }, newestPod }: WorkloadUsage, pod: Pod): Peaks {
  const total = pod.containers.reduce((sum, { name }) => sum + (charged.get(name) ?? 0n), 0n);
  const capped = (sizes: Peaks['volumes'], cap: (name: string) => bigint | undefined): Map<string, bigint> =>
    new Map(Array.from(sizes, ([name, bytes]) => [name, atMost(bytes, cap(name))]));
  return {
    pod: peaks.pod === undefined ? undefined : atMost(peaks.pod, total),
    containers: capped(peaks.containers, (name) => charged.get(name) ?? 0n),
    volumes: capped(peaks.volumes, (name) => (newestPod.diskVolumes.includes(name) ? total : undefined)),
  };
}

/** The value that a limit was raised from within the window, by the evictions and the earlier templates. */
function raisedFrom(present: EvictionLimit, { measured }: WorkloadUsage, inputs: BasisInputs): bigint | undefined {
  const { revisions, kubelet, now, windowMs } = inputs;
  const isLower = (bytes: bigint | undefined): boolean => bytes !== undefined && bytes < present.limit.units;
  const earlier = revisions.map(({ footprint, created }) => {
    const same = evictionLimits(footprint, kubelet).find(
      ({ scope, name }) => scope === present.scope && name === present.name,
    );
    return { limit: same?.limit.units, created };
  });
  if (earlier.some(({ limit, created }) => limit === present.limit.units && created < now - windowMs)) return undefined;
  const evictedAt = measured.evictions.filter(({ cause, name }) => cause === present.scope && name === present.name);
  return [...earlier, ...evictedAt]
    .map(({ limit }) => limit)
    .filter(isLower)
    .reduce(higher, undefined);
}

function doubtOf(usage: WorkloadUsage, pod: Pod, { now, windowMs }: BasisInputs): string | undefined {
  const { measured, stored, running, observedMs } = usage;
  if (stored !== undefined && running > 0 && hasStopped(stored, now, windowMs)) {
    return `the history ended ${spanText(now - measured.lastSample)} ago`;
  }
  if (measured.evictionCount > 0) return 'a pod was evicted recently';
  if (pod.containers.some((each) => isLongRunning(each) && !measured.peaks.containers.has(each.name))) {
    return 'a container was not measured';
  }
  const enoughMs = Math.min(ENOUGH_HISTORY_MS, windowMs / 2);
  return observedMs >= enoughMs ? undefined : `that takes ${spanText(enoughMs)} of history`;
}

/** Decides how far a workload's measurements can be trusted. `current` is its pod with today's values. */
export function sizingBasis(usage: WorkloadUsage, current: PodFootprint, inputs: BasisInputs): ExplainedBasis {
  const { headroomPerMille, minimum, kubelet } = inputs;
  const { workload, measured, stored } = usage;
  const peaks = usualPeaks(usage, current.pod);
  // A job that was evicted at one limit, and finishes just below the next, is no leak.
  const limits = workload.kind.endsWith('Job') ? [] : evictionLimits(current, kubelet);
  const tightAgain = checkPeaks(limits, peaks).flatMap((check) => {
    const from =
      sizeFor(check.used, headroomPerMille) > check.limit.units ? raisedFrom(check, usage, inputs) : undefined;
    return from === undefined ? [] : [{ ...check, from }];
  });
  const refilled = tightAgain.find(({ used, limit }) => used * 100n >= limit.units * FULL_PERCENT);

  let leak: string | undefined;
  if (refilled !== undefined) {
    leak = `a limit was raised from ${readableBytes(refilled.from * NANO)} to ${readable(refilled.limit)}, and the pod has filled that too`;
  } else if (fillsEveryLimit(measured.evictions)) leak = 'the pod was evicted again after its limit was raised';
  else if (stored?.leakSuspected === true) leak = 'the monitor sees its use grow without end';

  const doubt = leak === undefined ? doubtOf(usage, current.pod, inputs) : 'it looks like a leak';
  return {
    peaks,
    charged: measured.charged,
    headroomPerMille,
    minimum,
    mayTighten: doubt === undefined,
    mayRaiseLimits: leak === undefined && tightAgain.length === 0,
    doubt,
    leak: leak && `This looks like a leak: ${leak}. No limit is raised. Find what grows, or raise the limit yourself.`,
  };
}
