import type { LimitRange } from './limit-range.js';
import type { Container, Pod } from './pod.js';
import type { Quantity } from './quantity.js';
import { CPU, MEMORY, type Amount, type Origin, type Requirements, type ResourceList } from './resources.js';
import type { RuntimeClass } from './runtime-class.js';
import { containersTotal } from './totals.js';

/** What the cluster holds that changes a new pod. */
export interface Surroundings {
  /** Those of the pod's namespace. Where two set a default, the first wins. */
  readonly limitRanges: readonly LimitRange[];
  runtimeClass(name: string): RuntimeClass | undefined;
}

export const NO_SURROUNDINGS: Surroundings = { limitRanges: [], runtimeClass: () => undefined };

/** Returns the very same list if it lacks nothing, which is the usual case under admission. */
function withMissing(list: ResourceList, values: ReadonlyMap<string, Quantity | Amount>, origin: Origin): ResourceList {
  let filled: Map<string, Amount> | undefined;
  for (const [name, value] of values) {
    if (list.has(name)) continue;
    filled ??= new Map(list);
    filled.set(name, { quantity: 'origin' in value ? value.quantity : value, origin });
  }
  return filled ?? list;
}

function withLimitsAsRequests(container: Container): Container {
  const requests = withMissing(container.requests, container.limits, 'limit');
  return requests === container.requests ? container : { ...container, requests };
}

function withLimitRange(container: Container, range: LimitRange): Container {
  const requests = withMissing(container.requests, range.defaultRequests, 'limit-range');
  const limits = withMissing(container.limits, range.defaultLimits, 'limit-range');
  return requests === container.requests && limits === container.limits
    ? container
    : { ...container, requests, limits };
}

function withPodLevelRequests(podLevel: Requirements, containers: readonly Container[]): Requirements {
  if (podLevel.limits.size === 0) return podLevel;
  const summed = new Map<string, Quantity>();
  for (const resource of [CPU, MEMORY]) {
    const { value } = containersTotal(containers, 'requests', resource);
    if (value !== undefined) summed.set(resource, value);
  }
  const requests = withMissing(withMissing(podLevel.requests, summed, 'containers'), podLevel.limits, 'limit');
  return { requests, limits: podLevel.limits };
}

/** The pod after API defaulting and the LimitRanger and RuntimeClass plugins, in the API server's order. */
export function asCreated(pod: Pod, surroundings: Surroundings): Pod {
  let containers = pod.containers.map(withLimitsAsRequests);
  const podLevel = pod.podLevel && withPodLevelRequests(pod.podLevel, containers);
  for (const range of surroundings.limitRanges) {
    containers = containers.map((container) => withLimitRange(container, range));
  }
  const runtimeClass = pod.runtimeClassName === undefined ? undefined : surroundings.runtimeClass(pod.runtimeClassName);
  if (runtimeClass === undefined) return { ...pod, containers, podLevel };
  return {
    ...pod,
    containers,
    podLevel,
    overhead: withMissing(pod.overhead, runtimeClass.overhead, 'overhead'),
    tolerations: [...pod.tolerations, ...runtimeClass.tolerations],
  };
}
