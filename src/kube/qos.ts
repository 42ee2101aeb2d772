import type { Pod } from './pod.js';
import { CPU, MEMORY, nonZero } from './resources.js';

export type QosClass = 'Guaranteed' | 'Burstable' | 'BestEffort';

/** Takes a pod that has had API defaulting. Pod-level resources alone decide where present, even empty ones (1.34). */
export function qosClass(pod: Pick<Pod, 'podLevel' | 'containers'>): QosClass {
  let anySet = false;
  let allEqual = true;
  for (const { requests, limits } of pod.podLevel === undefined ? pod.containers : [pod.podLevel]) {
    for (const resource of [CPU, MEMORY]) {
      const request = nonZero(requests.get(resource));
      const limit = nonZero(limits.get(resource));
      anySet ||= request !== undefined || limit !== undefined;
      allEqual &&= request !== undefined && limit !== undefined && request.equals(limit);
    }
  }
  if (!anySet) return 'BestEffort';
  return allEqual ? 'Guaranteed' : 'Burstable';
}
