import { asCreated, NO_ADMISSION_INPUTS } from '../../kube/defaulting.js';
import { Footprint } from '../../kube/footprint.js';
import { identityOf } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import type { NamespaceLimits } from '../../kube/limit-range.js';
import type { Pod } from '../../kube/pod.js';
import { NANO, Quantity } from '../../kube/quantity.js';
import { readPod } from '../../kube/read-pod.js';
import { DISK, readable, type ResourceList } from '../../kube/resources.js';
import { BUILT_IN_WORKLOADS, isPod, type WorkloadCatalog } from '../../kube/workloads.js';
import type { Policy } from '../../policy/policy.js';
import { quote } from '../../text/escape.js';
import { roundedBytes } from '../../text/sizes.js';
import { jsonPatch, strategicPatch, type Change, type Patch } from './request-patch.js';
import { sizeContainers, withHeadroom, type Sizing, type SizingOptions } from './sizing.js';
import type { WorkloadUsage } from './usage-history.js';

/** What the cluster holds now. */
interface Setting {
  /** The top owner. Undefined if it is gone, could not be read, or is of a kind that we do not know. */
  readonly object: JsonObject | undefined;
  readonly limits: NamespaceLimits;
  readonly policy: Policy;
}

export interface Recommendation {
  readonly usage: WorkloadUsage;
  readonly containers: readonly Sizing[];
  readonly currentRequest: Quantity | undefined;
  readonly request: Quantity;
  /** Printable sentences on what the figures alone do not tell. */
  readonly notes: readonly string[];
  /** Undefined where nothing needs to change, or there is an `obstacle`. */
  readonly patch: Patch | undefined;
  /** Why it cannot be patched, and what to do instead. */
  readonly obstacle: string | undefined;
}

export const inBinary = (bytes: bigint): Quantity =>
  bytes % (1n << 20n) === 0n ? new Quantity(bytes * NANO, 'binary') : Quantity.ofBytes(bytes);

/** The API server refuses a request above the limit, so the limit goes up with it. */
export const raisedLimit = ({ kept, limit, request }: Sizing): bigint | undefined =>
  kept === undefined && limit !== undefined && request > limit ? request : undefined;

function templateOf({ workload }: WorkloadUsage, { object, limits, policy }: Setting): Pod | undefined {
  const [only, ...more] = object === undefined ? [] : policy.catalog.podSpecs(workload, object);
  if (only === undefined || more.length > 0) return undefined;
  const pod = readPod(only.spec, only.path);
  // Knative lets a container go without a name, and nothing then ties it to a running one.
  if (pod.containers.some(({ name }) => name === '')) return undefined;
  return asCreated(pod, { ...NO_ADMISSION_INPUTS, limits });
}

function withFigures(
  running: Pod,
  sizings: readonly Sizing[],
  figures: (sizing: Sizing) => (bigint | undefined)[],
): Footprint {
  const listOf = (bytes: bigint | undefined): ResourceList =>
    new Map(bytes === undefined ? [] : [[DISK, { quantity: inBinary(bytes), origin: 'written' }]]);
  const containers = sizings.map((sizing) => {
    const [request, limit] = figures(sizing);
    return { ...sizing.container, requests: listOf(request), limits: listOf(limit) };
  });
  return new Footprint({ ...running, containers });
}

function kindObstacle(
  { workload, newestPod }: WorkloadUsage,
  object: JsonObject | undefined,
  catalog: WorkloadCatalog,
): string | undefined {
  if (newestPod.immunity === 'static') return 'a static pod is changed in its manifest file on the node';
  if (isPod(workload)) return "a Pod's disk request cannot be changed; set it where the Pod is made";
  if (workload.group === 'batch' && workload.kind === 'Job') {
    return "a Job's template cannot be changed; set the requests where the Job is made";
  }
  if (!catalog.knows(workload))
    return "where this kind keeps its pod template is not known; add it to the policy's customWorkloads";
  if (object === undefined) return 'it is gone or could not be read';
  if (identityOf(object).controller !== undefined)
    return 'its own controller would undo the change; set the requests there';
  return catalog.podSpecs(workload, object).length === 1
    ? undefined
    : 'it does not have exactly one pod template; set the requests by hand';
}

/** A patch that is accepted, but whose pods are then refused, would stall a rollout. */
function limitRangeObstacle(proposed: Footprint, limits: NamespaceLimits): string | undefined {
  const { min, max, ratio } = limits.disk.Pod;
  const request = proposed.total('requests', DISK).value ?? Quantity.ZERO;
  const limit = proposed.enforcedLimit(DISK) ?? request;
  if (max !== undefined && (request.exceeds(max) || limit.exceeds(max))) {
    return `a LimitRange allows a pod at most ${readable(max)}; raise that first`;
  }
  if (min?.exceeds(request) === true)
    return `a LimitRange makes a pod request at least ${readable(min)}; raise --minimum`;
  if (ratio !== undefined && limit.nanos * NANO > request.nanos * ratio.nanos) {
    return `a LimitRange allows a pod's limit to be at most ${ratio.toString()} times its request; raise --minimum`;
  }
  return undefined;
}

function notesOn(usage: WorkloadUsage, proposed: Footprint, { policy }: Setting, options: SizingOptions): string[] {
  const notes: string[] = [];
  const { value: request = Quantity.ZERO, dominant, longRunning } = proposed.total('requests', DISK);
  const needed = withHeadroom(usage.peaks.pod, options);
  const limit = proposed.enforcedLimit(DISK);
  const { podDiskRequest } = policy.in(usage.workload.namespace).maximum;
  if (request.units < needed) {
    notes.push(
      `The pod needs ${roundedBytes(needed)}, but no container may request more: see the LimitRange and the limits.`,
    );
  }
  if (limit !== undefined && limit.units < needed && usage.newestPod.immunity === undefined) {
    notes.push(`The pod is evicted above its limit of ${readable(limit)}, which leaves less than the headroom.`);
  }
  if (dominant !== undefined) {
    const rest = readable(longRunning ?? Quantity.ZERO);
    notes.push(
      `Init container ${quote(dominant.name)} holds the pod's request at ${readable(request)}; the rest add up to ${rest}.`,
    );
  }
  if (podDiskRequest !== undefined && request.exceeds(podDiskRequest)) {
    notes.push(`This is above the policy's maximum.podDiskRequest of ${readable(podDiskRequest)}.`);
  }
  return notes;
}

function changesOf(sizings: readonly Sizing[]): Change[] {
  return sizings.flatMap((sizing): Change[] => {
    const { container, kept, request } = sizing;
    if (kept !== undefined || container.requests.get(DISK)?.quantity.units === request) return [];
    const limit = raisedLimit(sizing);
    return [{ container, request: inBinary(request), limit: limit === undefined ? undefined : inBinary(limit) }];
  });
}

function patchOf(
  { workload }: WorkloadUsage,
  object: JsonObject,
  template: Pod,
  changes: readonly Change[],
): Patch | undefined {
  if (changes.length === 0) return undefined;
  const isBuiltIn = BUILT_IN_WORKLOADS.some(({ group, kind }) => group === workload.group && kind === workload.kind);
  return isBuiltIn ? strategicPatch(template, changes) : jsonPatch(object, template, changes);
}

export function recommend(usage: WorkloadUsage, setting: Setting, options: SizingOptions): Recommendation {
  const { object, limits, policy } = setting;
  const running = usage.newestPod.footprint.pod;
  const template = templateOf(usage, setting);
  const containers = sizeContainers(running, template, usage.peaks, limits.disk.Container, options);
  const current = withFigures(running, containers, (sizing) => [sizing.current, sizing.limit]);
  const proposed = withFigures(running, containers, (sizing) => [sizing.request, raisedLimit(sizing) ?? sizing.limit]);
  const unrelated = containers.every(({ kept }) => kept === 'injected');
  const obstacle =
    kindObstacle(usage, object, policy.catalog) ??
    (template === undefined
      ? 'a container in its template has no name; name it, or set the requests by hand'
      : undefined) ??
    (unrelated
      ? 'its template has none of the containers that were measured; measure again after its rollout'
      : undefined) ??
    limitRangeObstacle(proposed, limits);
  const canPatch = obstacle === undefined && object !== undefined && template !== undefined;
  return {
    usage,
    containers,
    currentRequest: current.total('requests', DISK).value,
    request: proposed.total('requests', DISK).value ?? Quantity.ZERO,
    notes: notesOn(usage, proposed, setting, options),
    patch: canPatch ? patchOf(usage, object, template, changesOf(containers)) : undefined,
    obstacle,
  };
}
