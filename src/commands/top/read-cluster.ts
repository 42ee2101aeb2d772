import { eachKubelet, fetchSummary } from '../../cluster/kubelets.js';
import { readUsage, readVersion } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NAMESPACES, PODS } from '../../cluster/resources.js';
import { identityOf, uidOf } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { hasFinished, nodeOccupiedBy, OCCUPYING_PODS } from '../../kube/node.js';
import { ClusterState } from '../../policy/cluster-state.js';
import type { Policy } from '../../policy/policy.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';
import { groupBy } from '../../text/group.js';
import { overall } from '../../usage/buckets.js';
import { storableKey } from '../../usage/format.js';
import { usageKeyOfPod } from '../../usage/identity.js';
import { UsageRecords } from '../../usage/records.js';
import { asMeasured, asStored, readPodDisk, type PodDisk } from './pod-disk.js';

interface TopQuery {
  /** Undefined for all. */
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly labelSelector: string | undefined;
  readonly fieldSelector: string | undefined;
  readonly policy: Policy;
  readonly onProgress: (done: number, all: number) => void;
}

export interface TopResult {
  readonly pods: readonly PodDisk[];
  /** The nodes whose kubelets could not be read. */
  readonly unread: readonly string[];
}

async function eachPod(reader: ClusterReader, query: TopQuery, visit: (pod: JsonObject) => void): Promise<void> {
  const { namespace, name, labelSelector } = query;
  if (name === undefined) {
    const fieldSelector = [OCCUPYING_PODS, query.fieldSelector].filter(Boolean).join(',');
    await reader.each(PODS, { namespace, labelSelector, fieldSelector, effect: 'they are not shown' }, visit);
    return;
  }
  const pod = await reader.named(PODS, name, { namespace, effect: 'it is not shown' });
  if (pod === undefined) return;
  if (hasFinished(pod))
    throw new UserError(`pod ${quote(name)} has ended; if it was evicted, "ephemeral-guard why" has the cause`);
  if (nodeOccupiedBy(pod) === undefined)
    throw new UserError(`pod ${quote(name)} is not on a node yet, so it uses no disk`);
  visit(pod);
}

/** Gives each of `pods` the peaks of its workload, where the monitor has stored any. */
async function withStoredPeaks(reader: ClusterReader, query: TopQuery, pods: readonly PodDisk[]): Promise<PodDisk[]> {
  const { groupByLabels, windowMs } = query.policy.usage;
  const now = Date.now();
  const [state, records] = [new ClusterState(() => now), new UsageRecords(now, windowMs)];
  const onUsage = (object: JsonObject): void => records.put(object);
  await readUsage(reader, query.namespace, state, { usage: 'stored peaks are not shown', onUsage });
  const byUid = new Map(pods.map((pod) => [pod.uid, pod]));
  // The pods are listed again, as what tells their workloads is too large to keep for the rare time that it is needed.
  await eachPod(reader, query, (object) => {
    const { namespace = '' } = identityOf(object);
    const key = usageKeyOfPod(object, { groupByLabels, manualRuns: state.in(namespace).manualRuns }, now);
    const peaks = overall(records.get(namespace, storableKey(key))?.buckets ?? [])?.peaks;
    const pod = byUid.get(uidOf(object));
    if (pod !== undefined && peaks !== undefined) byUid.set(pod.uid, asStored(pod, peaks));
  });
  return [...byUid.values()];
}

export async function readTop(reader: ClusterReader, query: TopQuery): Promise<TopResult> {
  const version = (await readVersion(reader.connection)) ?? query.policy.kubelet.version;
  const listed: PodDisk[] = [];
  await eachPod(reader, query, (object) => listed.push(readPodDisk(object, version)));
  if (listed.length === 0 && query.namespace !== undefined && reader.gaps.length === 0) {
    await reader.named(NAMESPACES, query.namespace, { effect: undefined });
  }

  const waiting = groupBy(listed.splice(0), ({ node }) => node);
  const nodeCount = waiting.size;
  const measured: PodDisk[] = [];
  await eachKubelet(reader, [...waiting.keys()], (node, { summary, thresholds }) => {
    measured.push(...(waiting.get(node) ?? []).map((pod) => asMeasured(pod, summary, thresholds.enforcesLimits)));
    waiting.delete(node);
    query.onProgress(nodeCount - waiting.size, nodeCount);
  });
  const unread = [...waiting.keys()].sort();
  if (unread.length === 0) return { pods: measured, unread };

  const stored = await withStoredPeaks(reader, query, [...waiting.values()].flat());
  // With nothing to stand in for the kubelets, the result is partial, and the user needs to know why.
  if (stored.every(({ source }) => source === undefined)) {
    await Promise.all(unread.map((node) => fetchSummary(reader, node, 'the use of the pods there is not shown')));
  }
  return { pods: [...measured, ...stored], unread };
}
