import { diskUse, rankedRequest, type Rank, type RankingInput } from './eviction-order.js';
import { evictionLimits, measuredChecks, type EvictionCheck } from './eviction.js';
import { PodFootprint } from './footprint.js';
import { identityOf, staticPodUid, uidOf, type Identity } from './identity.js';
import { asList, asObject, asString, isObject, valueAt, type JsonObject } from './json.js';
import { isCritical } from './pod.js';
import { readPod } from './read-pod.js';
import { DISK } from './resources.js';
import type { Summary } from './summary.js';
import type { KubernetesVersion } from './version.js';

/** A Pod from the cluster, cut down to what bears on its use of disk. */
export interface PlacedPod {
  readonly identity: Identity;
  readonly uid: string;
  /** Empty while it is not scheduled. */
  readonly node: string;
  /** What the kubelet files its statistics under. For a mirror pod that is the static pod's UID, not its own. */
  readonly statsUid: string;
  /** RFC 3339 in UTC, so it sorts as text. */
  readonly created: string;
  readonly footprint: PodFootprint;
  /** Why the kubelet never evicts it, if so. */
  readonly immunity: 'static' | 'critical' | undefined;
  /** The volumes that count as ephemeral storage: disk emptyDirs, configMaps and gitRepos. */
  readonly diskVolumes: readonly string[];
}

export interface MeasuredPod extends PlacedPod, RankingInput {
  /** The version of the kubelet that runs it. */
  readonly kubelet: KubernetesVersion;
  /** Its use against each of its own limits, in the kubelet's order. */
  readonly checks: readonly EvictionCheck[];
  /** Bytes in each Memory emptyDir that was measured. */
  readonly tmpfs: ReadonlyMap<string, bigint>;
}

export type RankedPod = MeasuredPod & Rank;

export function readPlacedPod(object: JsonObject): PlacedPod {
  const spec = asObject(object.spec) ?? {};
  const pod = readPod(spec, ['spec']);
  const staticUid = staticPodUid(object);
  const copied = asList(spec.volumes)
    .filter(isObject)
    .filter(({ configMap, gitRepo }) => configMap != null || gitRepo != null);
  return {
    identity: { ...identityOf(object), group: '', kind: 'Pod' },
    uid: uidOf(object),
    node: asString(spec.nodeName) ?? '',
    statsUid: staticUid ?? uidOf(object),
    created: asString(valueAt(object, ['metadata', 'creationTimestamp'])) ?? '',
    footprint: new PodFootprint(pod),
    immunity: staticUid !== undefined ? 'static' : isCritical(pod) ? 'critical' : undefined,
    diskVolumes: [
      ...pod.emptyDirs.filter(({ medium }) => medium === 'disk').map(({ name }) => name),
      ...copied.map(({ name }) => asString(name) ?? ''),
    ],
  };
}

export const diskRequestOf = ({ footprint }: PlacedPod): bigint => footprint.total('requests', DISK).value?.units ?? 0n;

/** `summary` is that of the pod's node, if it could be read. */
export function measurePod(
  placed: PlacedPod,
  summary: Summary | undefined,
  kubelet: KubernetesVersion,
  enforcesLimits = true,
): MeasuredPod {
  const { pod } = placed.footprint;
  const known = { ...placed, kubelet, priority: pod.priority ?? 0, rankedRequest: rankedRequest(pod, kubelet) };
  const stats = summary?.pods.get(placed.statsUid);
  if (summary === undefined || stats === undefined) return { ...known, use: undefined, checks: [], tmpfs: new Map() };
  const limits = placed.immunity === undefined ? evictionLimits(placed.footprint, kubelet) : [];
  const inMemory = pod.emptyDirs.filter(({ medium }) => medium === 'memory').map(({ name }) => name);
  return {
    ...known,
    use: diskUse(stats, placed.diskVolumes),
    checks: measuredChecks(limits, stats, summary.layout).filter(({ tmpfs }) => tmpfs || enforcesLimits),
    tmpfs: new Map([...stats.volumes].filter(([name]) => inMemory.includes(name))),
  };
}
