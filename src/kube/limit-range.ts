import { asList, asObject, isObject, type JsonObject } from './json.js';
import type { Quantity } from './quantity.js';
import { DISK, readQuantities } from './resources.js';

/** What one LimitRange means for a pod that is being created. */
export interface LimitRange {
  readonly defaultLimits: ReadonlyMap<string, Quantity>;
  readonly defaultRequests: ReadonlyMap<string, Quantity>;
  /** A `type: Pod` maximum bounds the pod's request as well as its limit. */
  readonly maxPodDisk: Quantity | undefined;
}

/** Applies the LimitRange's own API defaulting, so that one from a file acts like a stored one. */
export function readLimitRange(object: JsonObject): LimitRange {
  const items = asList(asObject(object.spec)?.limits).filter(isObject);
  const container = items.find((item) => item.type === 'Container') ?? {};
  const defaultLimits = new Map([...readQuantities(container.max), ...readQuantities(container.default)]);
  return {
    defaultLimits,
    defaultRequests: new Map([
      ...readQuantities(container.min),
      ...defaultLimits,
      ...readQuantities(container.defaultRequest),
    ]),
    maxPodDisk: readQuantities(items.find((item) => item.type === 'Pod')?.max).get(DISK),
  };
}
