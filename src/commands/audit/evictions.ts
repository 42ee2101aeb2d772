import { uidOf, type Identity } from '../../kube/identity.js';
import { asList, asString, ownValue, valueAt, type JsonObject } from '../../kube/json.js';
import { ownerKey, type Owners, type TopOwner } from '../../kube/owners.js';
import type { EvictionCause } from './eviction-cause.js';

/** The latest of the pods that share a cause. */
interface EvictedPod {
  readonly name: string;
  readonly node: string | undefined;
  /** When its status last changed, as Kubernetes writes a time. */
  readonly at: string;
  /** The kubelet's own words. */
  readonly message: string;
}

interface Count extends EvictionCause {
  readonly pods: number;
  readonly latest: EvictedPod;
}

export interface OwnerEvictions extends Count {
  readonly owner: TopOwner;
}

function evictedPod(pod: JsonObject, name: string): EvictedPod {
  const changes = asList(valueAt(pod, ['status', 'conditions'])).map((entry) => ownValue(entry, 'lastTransitionTime'));
  const times = [valueAt(pod, ['metadata', 'creationTimestamp']), ...changes].map((time) => asString(time) ?? '');
  return {
    name,
    node: asString(valueAt(pod, ['spec', 'nodeName'])),
    at: times.sort().at(-1) ?? '',
    message: asString(valueAt(pod, ['status', 'message']))?.trim() ?? '',
  };
}

function countIn<Entry extends Count>(counts: Map<string, Entry>, key: string, entry: Entry): void {
  const earlier = counts.get(key);
  const later = earlier !== undefined && earlier.latest.at >= entry.latest.at ? earlier : entry;
  counts.set(key, { ...later, pods: entry.pods + (earlier?.pods ?? 0) });
}

/** Counts evicted pods by controller and cause, since one bad toleration can leave thousands of them. */
export class Evictions {
  private readonly counts = new Map<string, Count & { readonly uid: string; readonly identity: Identity }>();

  add(pod: JsonObject, identity: Identity, cause: EvictionCause): void {
    const uid = uidOf(pod);
    const key = `${identity.namespace ?? ''} ${identity.controller?.uid ?? uid} ${cause.description}`;
    countIn(this.counts, key, { ...cause, uid, identity, pods: 1, latest: evictedPod(pod, identity.name) });
  }

  /** By top owner and cause, the most frequent first. */
  result(owners: Owners): OwnerEvictions[] {
    const merged = new Map<string, OwnerEvictions>();
    for (const { uid, identity, ...count } of this.counts.values()) {
      const owner = owners.topOfUid(uid, identity);
      countIn(merged, `${ownerKey(owner)} ${count.description}`, { ...count, owner });
    }
    return [...merged.values()].sort((first, second) => second.pods - first.pods);
  }
}
