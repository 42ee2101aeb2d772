import type { Pod } from './pod.js';
import { CPU, MEMORY, nonZero, type Requirements } from './resources.js';

export type QosClass = 'Guaranteed' | 'Burstable' | 'BestEffort';

const RESOURCES = [CPU, MEMORY];

export const isGuaranteed = ({ requests, limits }: Requirements): boolean =>
  RESOURCES.every((resource) => {
    const limit = nonZero(limits.get(resource));
    return limit !== undefined && requests.get(resource)?.quantity.equals(limit) === true;
  });

const setsAny = ({ requests, limits }: Requirements): boolean =>
  RESOURCES.some((resource) => nonZero(requests.get(resource)) ?? nonZero(limits.get(resource)));

/** Takes a pod that has had API defaulting. Pod-level resources alone decide where present, even empty ones (1.34). */
export function qosClass(pod: Pick<Pod, 'podLevel' | 'containers'>): QosClass {
  const holders: readonly Requirements[] = pod.podLevel === undefined ? pod.containers : [pod.podLevel];
  if (!holders.some(setsAny)) return 'BestEffort';
  return holders.every(isGuaranteed) ? 'Guaranteed' : 'Burstable';
}
