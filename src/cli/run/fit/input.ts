import { aksNode, parseAksSize } from '../../../analysis/fit/aks.js';
import { Reservations } from '../../../analysis/fit/reservations.js';
import type { Gap } from '../../../cluster/gap.js';
import { readState } from '../../../cluster/read-state.js';
import type { ClusterReader } from '../../../cluster/reader.js';
import { NAMESPACES, NODES, PODS } from '../../../cluster/resources.js';
import { OCCUPYING_PODS, readNode, type Node } from '../../../kube/node.js';
import type { LoadOptions, Manifests, Workload } from '../../../manifest/manifests.js';
import { readNodeFile } from '../../../manifest/node-file.js';
import type { InputError } from '../../../manifest/source.js';
import { ClusterState } from '../../../policy/cluster-state.js';
import type { Policy } from '../../../policy/policy.js';
import { UserError } from '../../../text/errors.js';
import { printable } from '../../../text/escape.js';
import type { FitFlags } from '../../commands/fit.js';
import { readCluster } from '../../read-cluster.js';
import { readManifests } from '../../read-manifests.js';

interface Input {
  readonly manifests: Manifests;
  readonly workloads: readonly Workload[];
}

/** The pods to place, and the nodes to place them on. */
export interface FitInput extends Input {
  readonly nodes: readonly Node[];
  readonly reservations: Reservations;
  readonly nodeErrors: readonly InputError[];
  readonly gaps: readonly Gap[];
}

async function readInput(
  paths: readonly string[],
  flags: FitFlags & Pick<LoadOptions, 'cluster'>,
  policy: Policy,
): Promise<Input> {
  const workloads: Workload[] = [];
  return { manifests: await readManifests(paths, flags, policy, (workload) => workloads.push(workload)), workloads };
}

async function fromCluster(
  reader: ClusterReader,
  paths: readonly string[],
  flags: FitFlags,
  policy: Policy,
): Promise<FitInput> {
  const nodes: Node[] = [];
  const reservations = new Reservations();
  const cluster = new ClusterState();
  const effect = 'it is not known whether defaults are enabled there';
  await Promise.all([
    readState(reader, undefined, cluster),
    reader.each(NAMESPACES, { metadataOnly: true, effect }, (object) => cluster.namespaces.put(object)),
    reader.each(NODES, { effect: 'no pod can be placed on them (--nodes and --aks need no cluster)' }, (node) =>
      nodes.push(readNode(node)),
    ),
    reader.each(PODS, { fieldSelector: OCCUPYING_PODS, effect: 'nodes may have less room than is shown' }, (pod) =>
      reservations.add(pod),
    ),
  ]);
  const namespace = flags.namespace ?? reader.connection.namespace ?? 'default';
  const input = await readInput(paths, { ...flags, namespace, cluster }, policy);
  // A namespace that a file names may be still to come; one given with -n is more likely mistyped.
  if (flags.namespace !== undefined && !cluster.namespaces.all.has(namespace))
    await reader.namespace(namespace, effect);
  return { ...input, nodes, reservations, nodeErrors: [], gaps: reader.gaps };
}

export async function readFitInput(paths: readonly string[], flags: FitFlags, policy: Policy): Promise<FitInput> {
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
