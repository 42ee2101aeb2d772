import { identityOf } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import type { Node } from '../kube/node.js';
import { readPod } from '../kube/read-pod.js';
import { DISK } from '../kube/resources.js';
import { candidateOf, type Candidate } from '../kube/scheduling/candidate.js';
import { placementObstacles } from '../kube/scheduling/obstacles.js';
import { lower } from './peaks.js';
import type { PodShape } from './pod-shape.js';

/** The most that a pod is given, so that it can always be scheduled beside others. */
export interface NodeCap {
  readonly bytes: bigint;
  /** The node whose allocatable disk it is half of. */
  readonly node: 'the smallest node that it ran on' | 'the largest node that can take it';
}

const diskOf = ({ allocatable }: Node): bigint => allocatable.get(DISK)?.units ?? 0n;

/** A cordon, disk pressure and Kubernetes' own taints pass, so they do not rule a node out. */
export function mayRunOn(pod: Candidate, node: Node): boolean {
  const taints = node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
  return placementObstacles(pod, { ...node, taints }).every(({ type }) => type === 'cordon' || type === 'diskPressure');
}

/** Today's nodes, which cap a proposal. Make a new one when they change. */
export class NodeSizes {
  private readonly largestFirst: readonly Node[];
  private readonly sizes: ReadonlySet<bigint>;
  private readonly largestByPlacement = new Map<string, bigint | undefined>();

  constructor(nodes: Iterable<Node>) {
    this.largestFirst = [...nodes].sort((first, second) => Number(diskOf(second) - diskOf(first)));
    this.sizes = new Set(this.largestFirst.map(diskOf));
  }

  /**
   * `ranOn` has the allocatable disk of nodes that the workload has run on. A node of the same size stands for one that
   * is gone, since an autoscaler replaces nodes all the time. `shape` is undefined if no pod is known.
   */
  capFor(ranOn: readonly (bigint | undefined)[], shape: PodShape | undefined): NodeCap {
    const today = ranOn.filter((size) => size !== undefined && this.sizes.has(size)).reduce(lower, undefined);
    const largest = today === undefined ? this.largestFor(shape?.placement ?? '{}') : undefined;
    if (largest !== undefined) return { bytes: largest / 2n, node: 'the largest node that can take it' };
    // With no node that can take it, its pool has most likely been scaled to zero, and will come back.
    return { bytes: (today ?? ranOn.reduce(lower, undefined) ?? 0n) / 2n, node: 'the smallest node that it ran on' };
  }

  private largestFor(placement: string): bigint | undefined {
    if (!this.largestByPlacement.has(placement)) {
      const object = { kind: 'Pod', spec: JSON.parse(placement) as JsonObject };
      const pod = candidateOf(object, identityOf(object), readPod(object.spec, ['spec']));
      const node = this.largestFirst.find((each) => mayRunOn(pod, each));
      this.largestByPlacement.set(placement, node && diskOf(node));
    }
    return this.largestByPlacement.get(placement);
  }
}
