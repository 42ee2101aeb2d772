import type { LivePods, PastEviction } from '../analysis/explain/live-workload.js';
import { uidOf } from '../analysis/owners.js';
import { measurePod, readPlacedPod, type MeasuredPod, type PlacedPod } from '../analysis/usage/placed-pod.js';
import { identityOf } from '../kube/identity.js';
import { asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { hasFinished, readLabels, readNode } from '../kube/node.js';
import { POD_KIND, type ObjectReference } from '../kube/object-reference.js';
import { kubernetesVersion } from '../kube/version.js';
import { ClusterState, type NamespaceState } from '../policy/cluster-state.js';
import { evaluateObject, type Evaluation } from '../policy/pipeline.js';
import type { Policy } from '../policy/policy.js';
import { UserError } from '../text/errors.js';
import { printable } from '../text/escape.js';
import { readOwnersOf } from './controllers.js';
import { fetchSummary } from './kubelets.js';
import { readState } from './read-state.js';
import type { ClusterReader } from './reader.js';
import { fullName, NAMESPACES, NODES, PODS } from './resources.js';
import { resourceOf } from './workloads.js';

interface LiveOptions {
  readonly namespace: string;
  readonly policy: Policy;
  /** As if defaults were enabled in the namespace. */
  readonly forcesDefaults: boolean;
}

interface LiveObject extends LivePods {
  readonly object: JsonObject;
  readonly evaluation: Evaluation;
  /** The oldest of the kubelets that run its pods, if any says. */
  readonly kubeletMinor: number | undefined;
}

interface FoundPod extends PlacedPod {
  readonly finished: boolean;
  readonly evictionMessage: string | undefined;
}

function readFoundPod(object: JsonObject): FoundPod {
  const { reason, message } = asObject(object.status) ?? {};
  const evictionMessage = reason === 'Evicted' ? (asString(message) ?? '').trim() : undefined;
  return { ...readPlacedPod(object), finished: hasFinished(object), evictionMessage };
}

async function readNamespaceState(reader: ClusterReader, namespace: string): Promise<NamespaceState> {
  const [state, object] = await Promise.all([
    readState(reader, namespace),
    reader.get(NAMESPACES, namespace, { effect: 'its defaults label is not counted' }),
  ]);
  if (typeof object === 'object') state.namespaces.put(object);
  return state.in(namespace);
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
  await reader.each(PODS, { namespace, labelSelector, effect: 'measured use is not shown' }, (pod, { controller }) => {
    if (controller !== undefined) pods.push(readFoundPod(pod));
  });
  const identities = pods.map(({ identity }) => identity);
  const owners = await readOwnersOf(reader, identities, policy.catalog, namespace);
  return pods.filter(({ identity }) => owners.chainOf(identity).some(({ uid }) => uid === uidOf(object)));
}

async function measureOn(
  reader: ClusterReader,
  node: string,
  pods: readonly FoundPod[],
  assumedMinor: number,
): Promise<{ measured: MeasuredPod[]; minor: number | undefined }> {
  const running = pods.filter(({ finished }) => !finished);
  const object = await reader.get(NODES, node, { effect: undefined });
  const minor = typeof object === 'object' ? readNode(object).kubeletMinor : undefined;
  const isWorthAsking = node !== '' && running.length > 0;
  const summary = isWorthAsking
    ? await fetchSummary(reader, node, 'the use of the pods there is not shown')
    : undefined;
  return { measured: running.map((pod) => measurePod(pod, summary, kubernetesVersion(minor ?? assumedMinor))), minor };
}

function evictionsAmong(pods: readonly FoundPod[]): PastEviction[] {
  return [...pods]
    .sort((first, second) => (first.created < second.created ? 1 : -1))
    .flatMap(({ identity, evictionMessage: message }) =>
      message === undefined ? [] : [{ pod: identity.name, message }],
    );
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

  const [state, pods] = isBarePod
    ? [new ClusterState().in(namespace), [readFoundPod(object)]]
    : await Promise.all([readNamespaceState(reader, namespace), podsOf(reader, object, options)]);
  const nodes = await Promise.all(
    Array.from(new Set(pods.map(({ node }) => node)), (node) =>
      measureOn(
        reader,
        node,
        pods.filter((pod) => pod.node === node),
        policy.kubelet.minor,
      ),
    ),
  );
  const minors = nodes.flatMap(({ minor }) => minor ?? []);
  return {
    object,
    evaluation: evaluateObject(
      object,
      {
        policy,
        namespace: state,
        stage: isBarePod ? 'admitted' : 'decoded',
        now: Date.now(),
        defaults: options.forcesDefaults || undefined,
      },
      identityOf(object),
    ),
    kubeletMinor: minors.length === 0 ? undefined : Math.min(...minors),
    pods: nodes
      .flatMap(({ measured }) => measured)
      .sort((first, second) => Number((second.use?.total ?? -1n) - (first.use?.total ?? -1n))),
    evictions: evictionsAmong(pods),
  };
}
