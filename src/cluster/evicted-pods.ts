import { EVICTED_EVENTS, EvictedEvents } from '../kube/evicted-events.js';
import { identityOf, type Identity } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import type { ClusterReader, ListOptions } from './reader.js';
import { EVENTS, PODS } from './resources.js';

/** In one namespace, or with none in all. */
export async function readEvictedEvents(reader: ClusterReader, namespace: string | undefined): Promise<EvictedEvents> {
  const events = new EvictedEvents();
  const effect = "evictions that no pod's status shows are missing";
  await reader.each(EVENTS, { namespace, fieldSelector: EVICTED_EVENTS, effect }, (event) => events.put(event));
  return events;
}

/**
 * Lists pods so that each eviction shows once, in a pod's status: see `EvictedEvents`. The evicted pods that have been
 * deleted come last. `hasSpec` is false for one of which only the name and the node are known.
 */
export async function eachPodAndEviction(
  reader: ClusterReader,
  events: EvictedEvents,
  options: ListOptions,
  visit: (pod: JsonObject, identity: Identity, hasSpec: boolean) => void,
): Promise<boolean> {
  const isWhole = await reader.each(PODS, options, (pod, identity) => visit(events.complete(pod), identity, true));
  for (const { pod, hasSpec } of events.takeDeleted()) visit(pod, { ...identityOf(pod), kind: 'Pod' }, hasSpec);
  return isWhole;
}
