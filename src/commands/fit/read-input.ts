import { offlinePolicy, readCluster } from '../../cli/read-cluster.js';
import { readManifests } from '../../cli/read-manifests.js';
import type { Gap } from '../../cluster/gap.js';
import { readState } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NAMESPACES, NODES, PODS } from '../../cluster/resources.js';
import { OCCUPYING_PODS, readNode, type Node } from '../../kube/node.js';
import { Reservations } from '../../kube/scheduling/reservations.js';
import type { LoadOptions, Manifests, ManifestWorkload } from '../../manifest/manifests.js';
import { formatPlace, type InputError } from '../../manifest/source.js';
import { ClusterState, type NamespaceState } from '../../policy/cluster-state.js';
import { dryRun } from '../../policy/dry-run.js';
import type { Policy } from '../../policy/policy.js';
import type { Provenance } from '../../report/provenance.js';
import { UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import { aksNode, parseAksSize } from './aks.js';
import type { FitFlags } from './command.js';
import { FreeDisk } from './free-disk.js';
import { readNodeFile } from './read-node-file.js';

interface Pods {
  readonly workloads: readonly ManifestWorkload[];
  readonly errors: InputError[];
  readonly unchecked: Manifests['unchecked'];
}

/** The pods to place, and the nodes to place them on. */
export interface FitInput extends Pods {
  readonly nodes: readonly Node[];
  readonly reservations: Reservations;
  /** Only for a cluster. */
  readonly freeDisk?: FreeDisk;
  readonly gaps: readonly Gap[];
  readonly provenance?: Provenance;
}

async function readPods(
  paths: readonly string[],
  flags: FitFlags & Pick<LoadOptions, 'cluster'>,
  policy: Policy,
): Promise<Pods> {
  const workloads: ManifestWorkload[] = [];
  const { errors, unchecked } = await readManifests(paths, flags, policy, (workload) => workloads.push(workload));
  return { workloads, errors, unchecked };
}

/** What the files declare is about to be applied, so it comes before what the cluster has. */
async function readNamespace(
  reader: ClusterReader,
  name: string,
  declared: ClusterState,
  flags: FitFlags,
): Promise<NamespaceState> {
  const cluster = await readState(reader, name);
  if (!declared.namespaces.all.has(name)) {
    const effect = 'it is not known whether defaults are enabled there';
    // A namespace that a file names may be still to come; one given with -n is more likely mistyped.
    const object = await (name === flags.namespace
      ? reader.namespace(name, effect)
      : reader.get(NAMESPACES, name, { effect }));
    if (typeof object === 'object') cluster.namespaces.put(object);
  }
  cluster.apply(declared);
  return cluster.in(name);
}

/** Only the files tell which namespaces to read, so their pods are tried again once those are known. */
async function readPodsFor(
  reader: ClusterReader,
  paths: readonly string[],
  flags: FitFlags,
  policy: Policy,
): Promise<Pods> {
  const declared = new ClusterState();
  const fallback = flags.namespace ?? reader.connection.namespace ?? 'default';
  const { workloads, errors, unchecked } = await readPods(
    paths,
    { ...flags, namespace: fallback, cluster: declared },
    policy,
  );
  const states = new Map<string, NamespaceState>();
  const all = new Map(errors.map((error) => [formatPlace(error) + error.message, error]));
  const tried: ManifestWorkload[] = [];
  for (const workload of workloads) {
    const namespace =
      states.get(workload.namespace) ?? (await readNamespace(reader, workload.namespace, declared, flags));
    states.set(workload.namespace, namespace);
    const { context, evaluation, problems, isSound } = dryRun(workload.object, workload.identity, {
      ...workload.context,
      namespace,
    });
    for (const { field, message, fix } of problems) {
      const place = workload.locate(field);
      all.set(formatPlace(place) + message, { ...place, message, fix });
    }
    if (isSound) tried.push({ ...workload, context, evaluation });
  }
  return { workloads: tried, errors: [...all.values()], unchecked };
}

export async function readFitInput(paths: readonly string[], flags: FitFlags): Promise<FitInput> {
  const reservations = new Reservations();
  if (flags.aks !== undefined) {
    const nodes = [aksNode(parseAksSize(flags.aks))];
    return { ...(await readPods(paths, flags, await offlinePolicy(flags))), nodes, reservations, gaps: [] };
  }
  if (flags.nodes === undefined) {
    return readCluster(flags, async (reader, _, { policy, provenance }) => {
      const nodes: Node[] = [];
      const freeDisk = new FreeDisk(reader);
      const readNodes = async (): Promise<void> => {
        await reader.each(
          NODES,
          { effect: 'no pod can be placed on them (--nodes and --aks need no cluster)' },
          (object) => {
            const node = readNode(object);
            nodes.push(node);
            freeDisk.addNode(node, object);
          },
        );
        await reader.each(
          PODS,
          { fieldSelector: OCCUPYING_PODS, effect: 'nodes may have less room than is shown' },
          (pod) => {
            reservations.add(pod);
            freeDisk.addPod(pod);
          },
        );
      };
      const [pods] = await Promise.all([readPodsFor(reader, paths, flags, policy), readNodes()]);
      return { ...pods, nodes, reservations, freeDisk, gaps: reader.gaps, provenance };
    });
  }

  if (flags.nodes === '-' && paths.includes('-')) throw new UserError('stdin cannot hold both the pods and --nodes');
  const policy = await offlinePolicy(flags);
  const { nodes, errors } = await readNodeFile(flags.nodes, (pod) => reservations.add(pod));
  if (nodes.length === 0 && errors.length === 0) {
    throw new UserError(`${printable(flags.nodes)} holds no Node; write it with: kubectl get nodes,pods -A -o yaml`);
  }
  const pods = await readPods(paths, flags, policy);
  // With a fault in the nodes, every answer could be wrong.
  const workloads = errors.length > 0 ? [] : pods.workloads;
  return { ...pods, workloads, errors: [...errors, ...pods.errors], nodes, reservations, gaps: [] };
}
