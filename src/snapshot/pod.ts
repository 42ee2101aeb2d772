import { isBeingDeleted } from '../kube/activity.js';
import { PodFootprint } from '../kube/footprint.js';
import { creationTimeOf, staticPodUid, uidOf, type Identity } from '../kube/identity.js';
import { asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { readPod } from '../kube/read-pod.js';
import { daemonNodeOf } from '../kube/scheduling/daemon-node.js';
import type { PodStats } from '../kube/summary.js';
import type { KubernetesVersion } from '../kube/version.js';
import { workloadName } from '../kube/workload-name.js';
import type { ClusterState } from '../policy/cluster-state.js';
import type { EvictionCause } from '../policy/eviction-cause.js';
import { historyOf } from '../policy/pipeline.js';
import type { Policy } from '../policy/policy.js';
import type { EvictedPod } from '../usage/evicted-pod.js';
import { readEvictedPod } from '../usage/evictions.js';
import { storableKey } from '../usage/format.js';
import { usageKey } from '../usage/identity.js';
import { podShape, type PodShape } from '../usage/pod-shape.js';
import type { UsageRecord } from '../usage/record.js';
import type { UsageRecords } from '../usage/records.js';
import type { KubeletReading } from './kubelet-reading.js';
import type { PodReview } from './review/pod.js';

/** What a snapshot keeps of a Pod. There can be 150,000 of them, so replicas share all that they have in common. */
export interface ClusterPod extends Identity {
  readonly namespace: string;
  readonly uid: string;
  /** What the kubelet files its statistics under. For a mirror pod that is the static pod's UID, not its own. */
  readonly statsUid: string;
  /** Empty while it is not scheduled. */
  readonly node: string;
  /** For a DaemonSet's pod that is not scheduled yet: the node that it is for. */
  readonly daemonNode: string | undefined;
  readonly phase: string;
  readonly isBeingDeleted: boolean;
  /** Set if the kubelet evicted or refused it. */
  readonly eviction: EvictedPod | undefined;
  /** False for an evicted pod that has been deleted, and of which only the name and the node are known. */
  readonly hasSpec: boolean;
  /** In milliseconds since 1970. */
  readonly created: number;
  /** As admission names it, such as `Deployment/web`. */
  readonly workload: string;
  /** What the monitor records its use under. */
  readonly historyKey: string;
  /** Only with `needs.histories`. */
  readonly history: UsageRecord | undefined;
  /** The API server's stands in where its node was not read. */
  readonly kubeletVersion: KubernetesVersion;
  /** Its containers, volumes, request and limits. */
  readonly shape: PodShape;
  /** The node's paths that it can write to: its hostPaths, and with `needs.localVolumes` its local PersistentVolumes. */
  readonly hostPaths: readonly string[];
  /** Undefined unless its kubelet was read. `stats` is also undefined if that has not measured the pod. */
  kubelet: KubeletReading | undefined;
  stats: PodStats | undefined;
  /** From the first reading, if its kubelet was watched. */
  earlierStats: PodStats | undefined;
  /** These two only with `needs.reviews`. The first is for a pod that has not finished, the second for one with an `eviction`. */
  review: PodReview | undefined;
  evictionCause: EvictionCause | undefined;
  /** Only with `needs.objects`. */
  readonly object: JsonObject | undefined;
}

interface PodContext {
  readonly now: number;
  readonly policy: Policy;
  readonly namespaces: ClusterState;
  readonly histories: UsageRecords;
  readonly node: string;
  readonly kubeletVersion: KubernetesVersion;
  readonly hasSpec: boolean;
  readonly hostPaths: readonly string[];
  readonly keepsObject: boolean;
  /** An earlier pod that differs only in its name, its node and its status. */
  readonly replica: ClusterPod | undefined;
  /** An earlier pod of its namespace, whose shape it may have. */
  readonly sibling: ClusterPod | undefined;
}

type SharedPart = Pick<ClusterPod, 'namespace' | 'controller' | 'workload' | 'historyKey' | 'history'>;

function sharedPartOf(
  object: JsonObject,
  identity: Identity,
  { now, policy, namespaces, histories }: PodContext,
): SharedPart {
  const { namespace = '', controller } = identity;
  const { metadata } = object;
  const workload = workloadName(object, identity, valueAt(metadata, ['labels']), now);
  const state = namespaces.in(namespace);
  const grouping = { groupByLabels: policy.usage.groupByLabels, manualRuns: state.manualRuns };
  return {
    namespace,
    controller,
    workload,
    historyKey: storableKey(usageKey(workload, metadata, grouping)),
    history: historyOf({ workload, metadata }, { policy, namespace: state }, (key) => histories.get(namespace, key)),
  };
}

export function readClusterPod(object: JsonObject, identity: Identity, context: PodContext): ClusterPod {
  const { now, node, kubeletVersion, hasSpec, hostPaths, keepsObject, replica, sibling } = context;
  const { namespace, controller, workload, historyKey, history } = replica ?? sharedPartOf(object, identity, context);
  const uid = uidOf(object);
  const eviction = readEvictedPod(object, now);
  return {
    group: '',
    kind: 'Pod',
    namespace,
    name: identity.name,
    controller,
    uid,
    statsUid: staticPodUid(object) ?? uid,
    node,
    daemonNode: node === '' ? daemonNodeOf(object) : undefined,
    phase: asString(valueAt(object, ['status', 'phase'])) ?? '',
    isBeingDeleted: isBeingDeleted(object),
    eviction: eviction && { ...eviction, workload: hasSpec ? historyKey : undefined },
    hasSpec,
    created: creationTimeOf(object),
    workload,
    historyKey,
    history,
    kubeletVersion,
    shape:
      replica?.kubeletVersion.minor === kubeletVersion.minor
        ? replica.shape
        : podShape(object, kubeletVersion, sibling?.shape),
    hostPaths,
    kubelet: undefined,
    stats: undefined,
    earlierStats: undefined,
    review: undefined,
    evictionCause: undefined,
    object: keepsObject ? object : undefined,
  };
}

export const hasEnded = ({ phase }: ClusterPod): boolean => phase === 'Succeeded' || phase === 'Failed';

/** Why the kubelet never evicts the pod, if so. */
export function immunityOf({ uid, statsUid, shape }: ClusterPod): 'static' | 'critical' | undefined {
  if (statsUid !== uid) return 'static';
  return shape.evictable ? undefined : 'critical';
}

/** The whole model of its spec. It takes `needs.objects`. */
export const footprintOf = ({ object }: ClusterPod): PodFootprint =>
  new PodFootprint(readPod(asObject(object?.spec) ?? {}, ['spec']));
