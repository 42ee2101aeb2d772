import { uidOf, type Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { ownerKey, type Owners, type TopOwner } from '../../kube/owners.js';
import { podEnd, type PodEnd } from '../../kube/pod-end.js';
import { evictionCause, type EvictionCause } from '../../policy/eviction-cause.js';
import { timestamp } from '../../usage/stored-values.js';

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
  /** A Job whose pod ended as `Succeeded` when it was evicted. */
  readonly passedJob: string | undefined;
}

export interface OwnerEvictions extends Count {
  readonly owner: TopOwner;
}

function evictedPod({ pod: name, node, time, message }: PodEnd): EvictedPod {
  return { name, node, at: time === undefined ? '' : timestamp(time), message };
}

function countIn<Entry extends Count>(counts: Map<string, Entry>, key: string, entry: Entry): void {
  const earlier = counts.get(key);
  const later = earlier !== undefined && earlier.latest.at >= entry.latest.at ? earlier : entry;
  counts.set(key, {
    ...later,
    pods: entry.pods + (earlier?.pods ?? 0),
    passedJob: later.passedJob ?? entry.passedJob ?? earlier?.passedJob,
  });
}

/** Counts evicted pods by controller and cause, since one bad toleration can leave thousands of them. */
export class Evictions {
  private readonly counts = new Map<string, Count & { readonly uid: string; readonly identity: Identity }>();

  /** Takes any pod. `subjects` are those of its template, where that is known. */
  add(pod: JsonObject, identity: Identity, subjects: readonly string[]): void {
    const [end, cause] = [podEnd(pod), evictionCause(pod, subjects)];
    if (end === undefined || cause === undefined) return;
    const passedJob = end.hasSucceeded ? end.job?.name : undefined;
    const uid = uidOf(pod);
    const key = `${identity.namespace ?? ''} ${identity.controller?.uid ?? uid} ${cause.description}`;
    countIn(this.counts, key, { ...cause, uid, identity, pods: 1, latest: evictedPod(end), passedJob });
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
