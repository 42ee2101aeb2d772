import { asList, asObject, isObject, type JsonObject } from './json.js';
import type { Quantity } from './quantity.js';
import { DISK, readQuantities } from './resources.js';

/** What the LimitRanges of one namespace demand of each container, or of each pod, in ephemeral storage. */
export interface DiskBounds {
  readonly min: Quantity | undefined;
  readonly max: Quantity | undefined;
  /** The most that the limit may be, as a multiple of the request. */
  readonly ratio: Quantity | undefined;
}

/** Every LimitRange must be met, so the tightest figure of each sort counts. */
export function diskBounds(limitRanges: readonly JsonObject[], type: 'Container' | 'Pod'): DiskBounds {
  const items = limitRanges.flatMap(({ spec }) => asList(asObject(spec)?.limits).filter(isObject));
  const ascending = (key: string): Quantity[] =>
    items
      .flatMap((item) => (item.type === type ? (readQuantities(item[key]).get(DISK) ?? []) : []))
      .sort((first, second) => Number(first.nanos - second.nanos));
  return { min: ascending('min').at(-1), max: ascending('max')[0], ratio: ascending('maxLimitRequestRatio')[0] };
}
