import { readOwnersOf } from '../../cluster/controllers.js';
import { eachPodAndEviction, readEvictedEvents } from '../../cluster/evicted-pods.js';
import { fetchSummary, fetchThresholds } from '../../cluster/kubelets.js';
import { readNamespaces, readState, readUsage, readVersion } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { fullName, NODES, PODS } from '../../cluster/resources.js';
import { resourceOf } from '../../cluster/workloads.js';
import type { ImageFilesystem } from '../../kube/eviction.js';
import { uidOf } from '../../kube/identity.js';
import { valueAt, type JsonObject } from '../../kube/json.js';
import { hasFinished, readLabels, readNode } from '../../kube/node.js';
import { POD_KIND, type ObjectReference } from '../../kube/object-reference.js';
import { measurePod, readPlacedPod, type MeasuredPod, type PlacedPod } from '../../kube/placed-pod.js';
import { podEnd, type PodEnd } from '../../kube/pod-end.js';
import type { DiskLayout } from '../../kube/summary.js';
import { parseVersion, type KubernetesVersion } from '../../kube/version.js';
import { workloadOfPod } from '../../kube/workload-name.js';
import { ClusterState } from '../../policy/cluster-state.js';
import { evaluateObject, versionIn, type Evaluation, type EvaluationContext } from '../../policy/pipeline.js';
import type { Policy } from '../../policy/policy.js';
import { restartCommand } from '../../report/commands.js';
import { UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import { usageKey } from '../../usage/identity.js';
import type { UsageRecord } from '../../usage/record.js';
import { UsageRecords } from '../../usage/records.js';
import type { LivePods } from './live-workload.js';

interface LiveOptions {
  readonly namespace: string;
  readonly policy: Policy;
  /** As if defaults were enabled in the namespace. */
  readonly forcesDefaults: boolean;
}

interface LiveObject extends LivePods {
  readonly object: JsonObject;
  readonly evaluation: Evaluation;
  /** The oldest of the kubelets that run its pods, or else the API server's. */
  readonly kubelet: KubernetesVersion;
  readonly imageFilesystem: ImageFilesystem;
}

interface FoundPod extends PlacedPod {
  readonly workload: string;
  readonly metadata: unknown;
  readonly finished: boolean;
  readonly end: PodEnd | undefined;
}

function readFoundPod(object: JsonObject): FoundPod {
  return {
    ...readPlacedPod(object),
    workload: workloadOfPod(object, Date.now()),
    metadata: object.metadata,
    finished: hasFinished(object),
    end: podEnd(object),
  };
}

/** Labels only narrow the list. Two workloads can share them, so it is ownership that decides. */
async function podsOf(
  reader: ClusterReader,
  object: JsonObject,
  { namespace, policy }: LiveOptions,
): Promise<FoundPod[]> {
  const labels = readLabels(valueAt(object, ['spec', 'selector', 'matchLabels']));
  const labelSelector = Array.from(labels, ([key, value]) => `${key}=${value}`).join(',');
  const pods: FoundPod[] = [];
  const query = { namespace, labelSelector, effect: 'measured use is not shown' };
  await eachPodAndEviction(reader, await readEvictedEvents(reader, namespace), query, (pod, { controller }) => {
    if (controller !== undefined) pods.push(readFoundPod(pod));
  });
  const identities = pods.map(({ identity }) => identity);
  const owners = await readOwnersOf(reader, identities, policy.catalog, namespace);
  return pods.filter(({ identity }) => owners.chainOf(identity).some(({ uid }) => uid === uidOf(object)));
}

/** With a `history`, a kubelet that cannot be read is no gap: users of the monitor need no access to kubelets. */
async function measureOn(
  reader: ClusterReader,
  node: string,
  pods: readonly FoundPod[],
  { assumed, history }: { assumed: KubernetesVersion; history: UsageRecord | undefined },
): Promise<{ measured: MeasuredPod[]; kubelet: KubernetesVersion; layout: DiskLayout | undefined }> {
  const running = pods.filter((pod) => pod.node === node && !pod.finished);
  const object = await reader.get(NODES, node, { effect: undefined });
  const kubelet = parseVersion((typeof object === 'object' ? readNode(object).kubeletVersion : '') ?? '') ?? assumed;
  const effect = history === undefined ? 'the use of the pods there is not shown' : undefined;
  const summary = node !== '' && running.length > 0 ? await fetchSummary(reader, node, effect) : undefined;
  const enforcesLimits = summary && (await fetchThresholds(reader, node)).enforcesLimits;
  const measured = running.map((pod) => measurePod(pod, summary, kubelet, enforcesLimits));
  return { measured, kubelet, layout: summary?.layout };
}

/** Only a finished pod can have been evicted without its status saying so. */
async function onePod(reader: ClusterReader, pod: JsonObject, { namespace }: LiveOptions): Promise<FoundPod[]> {
  const events = hasFinished(pod) && podEnd(pod) === undefined ? await readEvictedEvents(reader, namespace) : undefined;
  return [readFoundPod(events?.complete(pod) ?? pod)];
}

/** Undefined if the object could not be read, which is then among the reader's gaps. */
export async function readLiveObject(
  reader: ClusterReader,
  { kind, name }: ObjectReference,
  options: LiveOptions,
): Promise<LiveObject | undefined> {
  const { namespace, policy } = options;
  const isBarePod = kind === POD_KIND;
  const type = isBarePod ? PODS : await resourceOf(reader, kind);
  if (type === undefined) throw new UserError(`the cluster does not serve ${printable(fullName(kind))}`);
  const object = await reader.named(type, name, { namespace, effect: 'it is not explained' });
  if (object === undefined) return undefined;

  const state = new ClusterState(Date.now);
  const records = new UsageRecords(Date.now(), policy.usage.windowMs);
  const effects = { usage: "the monitor's history is not used", onUsage: (each: JsonObject) => records.put(each) };
  const [pods] = await Promise.all([
    isBarePod ? onePod(reader, object, options) : podsOf(reader, object, options),
    // A Pod has been admitted, so it needs nothing of what admission would add.
    isBarePod ? readUsage(reader, namespace, state, effects) : readState(reader, namespace, state, effects),
    isBarePod
      ? readVersion(reader.connection).then((version) => (state.version = version))
      : readNamespaces(reader, namespace, state, 'its defaults label is not counted'),
  ]);
  const context: EvaluationContext = {
    policy,
    namespace: state.in(namespace),
    stage: isBarePod ? 'admitted' : 'decoded',
    now: Date.now(),
    defaults: options.forcesDefaults || undefined,
  };
  const evaluation = evaluateObject(object, context);
  const templates = evaluation.pods.map(({ footprint, workload }) => ({
    workload: workload(),
    metadata: valueAt(object, [...footprint.pod.path.slice(0, -1), 'metadata']),
  }));
  const grouping = { groupByLabels: policy.usage.groupByLabels, manualRuns: context.namespace.manualRuns };
  // An operator's pods can be recorded under the Deployment that it makes.
  const [history] = [...templates, ...pods]
    .flatMap(({ workload, metadata }) => [usageKey(workload, metadata, grouping), workload])
    .flatMap((key) => records.get(namespace, key) ?? []);
  const assumed = versionIn(context);
  const names = new Set(pods.map(({ node }) => node));
  const nodes = await Promise.all(Array.from(names, (node) => measureOn(reader, node, pods, { assumed, history })));
  const layout = nodes.find((node) => node.layout !== undefined)?.layout;
  return {
    object,
    evaluation,
    imageFilesystem:
      layout === undefined ? policy.kubelet.imageFilesystem : layout === 'single' ? 'shared' : 'separate',
    stored: history,
    restart: restartCommand(evaluation.identity, reader.connection.kubectlFlags),
    kubelet: nodes.map(({ kubelet }) => kubelet).sort((first, second) => first.minor - second.minor)[0] ?? assumed,
    pods: nodes
      .flatMap(({ measured }) => measured)
      .sort((first, second) => Number((second.use?.total ?? -1n) - (first.use?.total ?? -1n))),
    ends: pods.flatMap(({ end }) => end ?? []).sort((first, second) => (second.time ?? 0) - (first.time ?? 0)),
  };
}
