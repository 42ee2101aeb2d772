import type { KubeletView } from '../../cluster/kubelets.js';
import { evictionOrder } from '../../kube/eviction-order.js';
import { asObject, type JsonObject } from '../../kube/json.js';
import { reservedBy, type Node } from '../../kube/node.js';
import { measurePod, type PlacedPod, type RankedPod } from '../../kube/placed-pod.js';
import { NANO, Quantity } from '../../kube/quantity.js';
import { readPod } from '../../kube/read-pod.js';
import { asResized } from '../../kube/resize.js';
import { CORE_RESOURCES, CPU, DISK, MEMORY, type CoreResource } from '../../kube/resources.js';
import type { Summary } from '../../kube/summary.js';
import { podTotal } from '../../kube/totals.js';
import { parseVersion, type KubernetesVersion } from '../../kube/version.js';
import { describeDisks, type NodeContents, type NodeDisks } from './disks.js';

/** What a node's pods ask for. A pod that is being resized counts with what it still holds, as in the scheduler. */
export class Commitments {
  pods = 0;
  readonly requested = new Map<string, Quantity>();
  readonly limited = new Map<string, Quantity>();

  add(object: JsonObject): void {
    this.pods++;
    const requests = reservedBy(object);
    const pod = asResized(readPod(asObject(object.spec) ?? {}, []), object);
    for (const resource of CORE_RESOURCES) {
      const add = (totals: Map<string, Quantity>, more = Quantity.ZERO): void => {
        totals.set(resource, (totals.get(resource) ?? Quantity.ZERO).plus(more));
      };
      add(this.requested, requests.get(resource));
      add(this.limited, podTotal(pod, 'limits', resource).value);
    }
  }
}

/** A value is undefined where it could not be read. */
export interface ResourceUsage {
  readonly resource: CoreResource;
  readonly allocatable: Quantity | undefined;
  readonly requested: Quantity | undefined;
  readonly limited: Quantity | undefined;
  readonly used: Quantity | undefined;
}

export interface NodeUsage {
  readonly node: Node;
  readonly podCount: number | undefined;
  readonly resources: readonly ResourceUsage[];
  /** Undefined if the kubelet could not be read. */
  readonly disks: NodeDisks | undefined;
  /** Only for a node that was asked for by name, and whose pods and kubelet could both be read. */
  readonly evictionOrder: readonly RankedPod[] | undefined;
}

interface NodeReadings {
  readonly node: Node;
  readonly commitments?: Commitments;
  readonly contents?: NodeContents;
  readonly kubelet: KubeletView | undefined;
  readonly pods?: readonly PlacedPod[] | undefined;
}

/** Disk is what the pods use, as that is what requests stand for. Memory and CPU are those of `kubectl top node`. */
function usedOf({ pods, memoryWorkingSet, cpuNanoCores }: Summary): Record<CoreResource, Quantity | undefined> {
  let disk = 0n;
  for (const { total = 0n } of pods.values()) disk += total;
  return {
    [DISK]: new Quantity(disk * NANO, 'binary'),
    [MEMORY]: memoryWorkingSet === undefined ? undefined : new Quantity(memoryWorkingSet * NANO, 'binary'),
    [CPU]: cpuNanoCores === undefined ? undefined : new Quantity(cpuNanoCores, 'decimal').roundedUpToMilli(),
  };
}

/** `assumed` stands in for the version of a kubelet that reports none. */
export function nodeUsage(
  { node, commitments, contents, kubelet, pods }: NodeReadings,
  assumed: KubernetesVersion,
): NodeUsage {
  const used = kubelet && usedOf(kubelet.summary);
  const resources = CORE_RESOURCES.map((resource) => ({
    resource,
    allocatable: node.allocatable.get(resource),
    requested: commitments && (commitments.requested.get(resource) ?? Quantity.ZERO),
    limited: commitments && (commitments.limited.get(resource) ?? Quantity.ZERO),
    used: used?.[resource],
  }));
  const known = { node, podCount: commitments?.pods, resources };
  if (kubelet === undefined) return { ...known, disks: undefined, evictionOrder: undefined };

  const { summary, thresholds } = kubelet;
  const disks = describeDisks(node, kubelet, contents);
  const version = parseVersion(node.kubeletVersion ?? '') ?? assumed;
  const measured = pods?.map((pod) => measurePod(pod, summary, version, thresholds.enforcesLimits));
  const { filesystem, unit } = disks.orderedBy;
  return { ...known, disks, evictionOrder: measured && evictionOrder(measured, summary.layout, filesystem, unit) };
}
