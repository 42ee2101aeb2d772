import { aksNode, parseAksSize } from '../../../analysis/fit/aks.js';
import { Reservations } from '../../../analysis/fit/reservations.js';
import type { Gap } from '../../../cluster/gap.js';
import type { ClusterReader } from '../../../cluster/reader.js';
import { NAMESPACES, NODES, PODS } from '../../../cluster/resources.js';
import { readSurroundings } from '../../../cluster/read-state.js';
import { OCCUPYING_PODS, readNode, type Node } from '../../../kube/node.js';
import type { Manifests, Workload } from '../../../manifest/manifests.js';
import { readNodeFile } from '../../../manifest/node-file.js';
import type { InputError } from '../../../manifest/source.js';
import { readNamespaceLabels } from '../../../policy/modes.js';
import { ALREADY_CREATED, creationIn, type Creation } from '../../../policy/pipeline.js';
import type { Policy } from '../../../policy/policy.js';
import { UserError } from '../../../text/errors.js';
import { printable } from '../../../text/escape.js';
import type { FitFlags } from '../../commands/fit.js';
import { readManifests } from '../../read-manifests.js';
import { readCluster } from '../../read-cluster.js';

interface Input {
  readonly manifests: Manifests;
  readonly workloads: readonly Workload[];
}

/** The pods to place, and the nodes to place them on. */
export interface Scene extends Input {
  readonly nodes: readonly Node[];
  readonly reservations: Reservations;
  readonly nodeErrors: readonly InputError[];
  readonly gaps: readonly Gap[];
}

async function readInput(paths: readonly string[], flags: FitFlags, policy: Policy): Promise<Input> {
  const workloads: Workload[] = [];
  return { manifests: await readManifests(paths, flags, policy, (workload) => workloads.push(workload)), workloads };
}

/** What the files declare is about to be applied, so it comes before what the cluster has. */
async function readCreation(
  namespace: string,
  reader: ClusterReader,
  manifests: Manifests,
  flags: FitFlags,
  policy: Policy,
): Promise<Creation> {
  const declared = manifests.creationIn(namespace);
  const live = (await readSurroundings(reader, namespace))(namespace);
  const surroundings: Creation['surroundings'] = {
    limitRanges: [...declared.surroundings.limitRanges, ...live.limitRanges],
    runtimeClass: (name) => declared.surroundings.runtimeClass(name) ?? live.runtimeClass(name),
  };
  if (manifests.declaresNamespace(namespace)) return { ...declared, surroundings };

  // A namespace that a file names may be still to come; one given with -n is more likely mistyped.
  const effect = 'it is not known whether defaults are enabled there';
  const object = await (namespace === flags.namespace
    ? reader.namespace(namespace, effect)
    : reader.get(NAMESPACES, namespace, { effect }));
  return creationIn({ namespace, labels: readNamespaceLabels(object), surroundings }, policy, flags.defaults);
}

async function fromCluster(
  reader: ClusterReader,
  paths: readonly string[],
  flags: FitFlags,
  policy: Policy,
): Promise<Scene> {
  const namespace = flags.namespace ?? reader.connection.namespace ?? 'default';
  const { manifests, workloads } = await readInput(paths, { ...flags, namespace }, policy);
  const creations = new Map<string, Creation>();
  const nodes: Node[] = [];
  const reservations = new Reservations();
  await Promise.all([
    ...[...new Set(workloads.map((workload) => workload.namespace))].map(async (name) => {
      creations.set(name, await readCreation(name, reader, manifests, flags, policy));
    }),
    reader.each(NODES, { effect: 'no pod can be placed on them (--nodes and --aks need no cluster)' }, (node) =>
      nodes.push(readNode(node)),
    ),
    reader.each(PODS, { fieldSelector: OCCUPYING_PODS, effect: 'nodes may have less room than is shown' }, (pod) =>
      reservations.add(pod),
    ),
  ]);
  const inCluster = (workload: Workload): Workload =>
    workload.creation === ALREADY_CREATED
      ? workload
      : { ...workload, creation: creations.get(workload.namespace) ?? workload.creation };
  return {
    manifests,
    workloads: workloads.map(inCluster),
    nodes,
    reservations,
    nodeErrors: [],
    // Working out a pod may add one, for a RuntimeClass that could not be read.
    get gaps() {
      return reader.gaps;
    },
  };
}

export async function readScene(paths: readonly string[], flags: FitFlags, policy: Policy): Promise<Scene> {
  const reservations = new Reservations();
  if (flags.aks !== undefined) {
    const nodes = [aksNode(parseAksSize(flags.aks))];
    return { ...(await readInput(paths, flags, policy)), nodes, reservations, nodeErrors: [], gaps: [] };
  }
  if (flags.nodes === undefined) return readCluster(flags, (reader) => fromCluster(reader, paths, flags, policy));

  if (flags.nodes === '-' && paths.includes('-')) throw new UserError('stdin cannot hold both the pods and --nodes');
  const { nodes, errors } = await readNodeFile(flags.nodes, (pod) => reservations.add(pod));
  if (nodes.length === 0 && errors.length === 0) {
    throw new UserError(`${printable(flags.nodes)} holds no Node; write it with: kubectl get nodes,pods -A -o yaml`);
  }
  return { ...(await readInput(paths, flags, policy)), nodes, reservations, nodeErrors: errors, gaps: [] };
}
