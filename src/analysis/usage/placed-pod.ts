import { evictionLimits, type EvictionCheck } from '../../kube/eviction.js';
import { Footprint } from '../../kube/footprint.js';
import { identityOf, MIRROR_ANNOTATION, type Identity } from '../../kube/identity.js';
import { asList, asObject, asString, isObject, valueAt, type JsonObject } from '../../kube/json.js';
import { isCritical } from '../../kube/pod.js';
import { NANO, type Quantity } from '../../kube/quantity.js';
import { readPod } from '../../kube/read-pod.js';
import { DISK } from '../../kube/resources.js';
import type { DiskLayout, PodStats, Summary } from '../../kube/summary.js';

/** A Pod from the cluster, cut down to what its use of disk is judged by. */
export interface PlacedPod {
  readonly identity: Identity;
  /** Empty while it is not scheduled. */
  readonly node: string;
  /** What the kubelet files its figures under. For a mirror pod that is the static pod's UID, not its own. */
  readonly statsUid: string;
  /** RFC 3339 in UTC, so it sorts as text. */
  readonly created: string;
  readonly footprint: Footprint;
  /** Why the kubelet never evicts it, if so. */
  readonly immunity: 'static' | 'critical' | undefined;
  /** The volumes that count as ephemeral storage: disk emptyDirs, configMaps and gitRepos. */
  readonly diskVolumes: readonly string[];
}

/** Bytes in use. `total` is the kubelet's own figure, which also has `/etc/hosts` and the logs of ended containers. */
export interface DiskUse {
  readonly layers: bigint;
  readonly logs: bigint;
  readonly volumes: bigint;
  readonly total: bigint;
}

export interface MeasuredPod extends PlacedPod {
  /** Undefined where the kubelet has no figures for the pod. */
  readonly use: DiskUse | undefined;
  /** Its use against each of its own limits, in the kubelet's order. */
  readonly checks: readonly EvictionCheck[];
}

export function readPlacedPod(object: JsonObject): PlacedPod {
  const spec = asObject(object.spec) ?? {};
  const pod = readPod(spec, ['spec']);
  const staticUid = asString(valueAt(object, ['metadata', 'annotations', MIRROR_ANNOTATION]));
  const copied = asList(spec.volumes)
    .filter(isObject)
    .filter(({ configMap, gitRepo }) => configMap != null || gitRepo != null);
  return {
    identity: { ...identityOf(object), group: '', kind: 'Pod' },
    node: asString(spec.nodeName) ?? '',
    statsUid: staticUid ?? asString(valueAt(object, ['metadata', 'uid'])) ?? '',
    created: asString(valueAt(object, ['metadata', 'creationTimestamp'])) ?? '',
    footprint: new Footprint(pod),
    immunity: staticUid !== undefined ? 'static' : isCritical(pod) ? 'critical' : undefined,
    diskVolumes: [
      ...pod.emptyDirs.filter(({ medium }) => medium === 'disk').map(({ name }) => name),
      ...copied.map(({ name }) => asString(name) ?? ''),
    ],
  };
}

export const diskRequestOf = ({ footprint }: PlacedPod): bigint => footprint.total('requests', DISK).value?.units ?? 0n;

export function diskUse(pod: PlacedPod, stats: PodStats): DiskUse {
  let [layers, logs, volumes] = [0n, 0n, 0n];
  for (const container of stats.containers.values()) {
    layers += container.layer;
    logs += container.logs;
  }
  for (const name of pod.diskVolumes) volumes += stats.volumes.get(name) ?? 0n;
  return { layers, logs, volumes, total: stats.total ?? layers + logs + volumes };
}

function checksOf(pod: PlacedPod, stats: PodStats, layout: DiskLayout, kubeletMinor: number): EvictionCheck[] {
  const limits = evictionLimits(pod.footprint, kubeletMinor);
  const check = (
    scope: EvictionCheck['scope'],
    name: string | undefined,
    limit: Quantity,
    used: bigint,
  ): EvictionCheck => ({
    scope,
    name,
    limit,
    used,
    exceeded: used * NANO > limit.nanos,
  });
  const ownUse = (name: string): bigint => {
    const { layer = 0n, logs = 0n } = stats.containers.get(name) ?? {};
    // With images on a disk of their own, the kubelet holds only a container's logs against its limit.
    return layout === 'single' ? layer + logs : logs;
  };
  return [
    ...Array.from(limits.emptyDirs, ([name, limit]) => check('emptyDir', name, limit, stats.volumes.get(name) ?? 0n)),
    ...(limits.pod === undefined ? [] : [check('pod', undefined, limits.pod, diskUse(pod, stats).total)]),
    ...Array.from(limits.containers, ([name, limit]) => check('container', name, limit, ownUse(name))),
  ];
}

/** `summary` is that of the pod's node, if it could be read. */
export function measurePod(pod: PlacedPod, summary: Summary | undefined, kubeletMinor: number): MeasuredPod {
  const stats = summary?.pods.get(pod.statsUid);
  if (summary === undefined || stats === undefined) return { ...pod, use: undefined, checks: [] };
  const checks = pod.immunity === undefined ? checksOf(pod, stats, summary.layout, kubeletMinor) : [];
  return { ...pod, use: diskUse(pod, stats), checks };
}

const NEAR_PERCENT = 80n;

/** The limits of its own that a pod has used most of. */
export function nearLimits({ checks }: MeasuredPod): EvictionCheck[] {
  return checks.filter(({ used, limit }) => used * 100n * NANO >= limit.nanos * NEAR_PERCENT);
}
