// Describes the inventory to usage/room/fit.ts, and gives each workload the room that it finds.
import type { Node } from '../kube/node.js';
import { groupBy } from '../text/group.js';
import { memoize } from '../text/memoize.js';
import { higher, totalOf } from '../usage/peaks.js';
import { admittedRequest, containerNeeds } from '../usage/proposal.js';
import { fitToNodes } from '../usage/room/fit.js';
import type { RoomNode, PlacedRequest, RoomWorkload } from '../usage/room/loads.js';
import { halfOfUsable, overpromiseOf, type NodeSize } from '../usage/room/node-sizes.js';
import { candidateWith, isSchedulable, mayRunOn } from '../usage/room/placements.js';
import { nextRoom, type Room } from '../usage/room/steady-room.js';
import type { WatchedNode } from './watched-node.js';
import type { WatchedWorkload } from './watched-workload.js';

interface SizedNode extends RoomNode {
  readonly node: Node;
  readonly size: NodeSize;
  readonly pods: PlacedRequest[];
}

type MeasuredNodes = readonly { readonly node: WatchedNode; readonly size: NodeSize }[];

/** For each DaemonSet, the nodes where its pod is Pending for its learned request, such as a smaller one that has joined. */
export type AwaitedNodes = ReadonlyMap<WatchedWorkload, ReadonlySet<string>>;

const ROLLS_OUT = /^(?:Deployment|DeploymentConfig|Rollout|Service)\//;
const STAYS_ON_NODE = /^(?:DaemonSet|Node|Pod)\//;

function kindOf({ key, pods, newest }: WatchedWorkload): RoomWorkload['kind'] {
  if (pods.size === 0 || newest?.shape.runsForEver !== true) return 'batch';
  if (ROLLS_OUT.test(key)) return 'deployment';
  return STAYS_ON_NODE.test(key) ? 'pinned' : 'movable';
}

/** One round's view of the nodes. */
class Nodes {
  readonly byName = new Map<string, SizedNode>();
  /** Of the pods that request disk. A pod with a higher priority can preempt one of them to get it. */
  readonly lowestPriority: number = Infinity;
  /** By their allocatable disk. */
  private readonly alike: ReadonlyMap<number, readonly SizedNode[]>;
  private readonly largestFirst: readonly SizedNode[];

  constructor(
    nodes: MeasuredNodes,
    workloads: readonly WatchedWorkload[],
    readonly awaited: AwaitedNodes,
  ) {
    for (const { node: watched, size } of nodes) {
      const { name, described: node, allocatable } = watched;
      if (node === undefined) continue;
      this.byName.set(name, {
        node,
        size,
        allocatable: Number(allocatable),
        isSchedulable: isSchedulable(node),
        pods: [],
      });
    }
    for (const { pods } of workloads) {
      for (const { shape } of pods)
        if (shape.request > 0n) this.lowestPriority = Math.min(this.lowestPriority, shape.priority);
    }
    this.largestFirst = [...this.byName.values()].sort((first, second) => second.size.usable - first.size.usable);
    this.alike = groupBy(this.largestFirst, ({ allocatable }) => allocatable);
  }

  /** The placement is undefined for an object from version 0.2.0 until a pod is seen, and then no node is ruled out. */
  readonly filterFor = memoize(
    (placement: string | undefined) => (node: RoomNode) =>
      placement === undefined || mayRunOn(candidateWith(placement), (node as SizedNode).node),
  );

  private readonly largestFor = memoize((placement: string | undefined) =>
    this.largestFirst.find(this.filterFor(placement)),
  );

  /** The smallest of today's nodes that it has run on or waits for, or else the largest that can take it. */
  sizeFor(workload: WatchedWorkload, ranOn: bigint | undefined): { size: NodeSize; node?: string } | undefined {
    const { pods, scheduling } = workload;
    let smallest: SizedNode | undefined;
    for (const name of [...Array.from(pods, ({ node }) => node), ...(this.awaited.get(workload) ?? [])]) {
      const node = this.byName.get(name);
      if (node !== undefined && node.size.usable < (smallest?.size.usable ?? Infinity)) smallest = node;
    }
    // An autoscaler replaces nodes all the time, so the median of those of the same size stands for one that is gone.
    const alike = this.alike.get(Number(ranOn)) ?? [];
    const typical = alike[Math.floor((alike.length - 1) / 2)]?.size;
    const isSmaller = typical !== undefined && typical.usable < (smallest?.size.usable ?? Infinity);
    if (isSmaller && alike.some(this.filterFor(scheduling?.placement))) return { size: typical };
    const node = smallest ?? this.largestFor(scheduling?.placement);
    if (node !== undefined) return { size: node.size, node: node.node.name };
    // With no node that can take it, its pool has most likely been scaled to zero, and will come back.
    return ranOn === undefined ? undefined : { size: { allocatable: Number(ranOn), usable: Number(ranOn) } };
  }
}

interface Demand extends RoomWorkload {
  /** Set where half of a node is less than it needs. */
  readonly cap: Room<string> | undefined;
}

function demandOf(workload: WatchedWorkload, nodes: Nodes, headroomPerMille: number): Demand {
  const { shapes, summary, scheduling, pods } = workload;
  const sized = nodes.sizeFor(workload, summary?.smallestNode);
  workload.overpromisePerMille = sized === undefined ? 0 : overpromiseOf(sized.size);
  const need = workload.need(headroomPerMille);
  const needs = need && summary && containerNeeds(need, summary.charged, shapes, scheduling?.initContainers);
  const unlearned = Number(shapes.map((shape) => admittedRequest(shape)).reduce(higher, undefined) ?? 0n);
  const needed = Number(
    shapes.map((shape) => admittedRequest(shape, needs)).reduce(higher, undefined) ?? (needs && totalOf(needs)) ?? 0n,
  );
  const half = sized === undefined ? Infinity : halfOfUsable(sized.size);
  return {
    kind: nodes.awaited.has(workload) ? 'pinned' : kindOf(workload),
    unlearned,
    wanted: Math.max(unlearned, Math.min(needed, half)),
    // A critical pod is given nothing learned.
    canPreempt: shapes[0]?.evictable !== false && (scheduling?.priority ?? -Infinity) > nodes.lowestPriority,
    expectedNewPods: Math.max(1, (summary?.pods ?? 0) - pods.size),
    mayRunOn: nodes.filterFor(scheduling?.placement),
    cap: half < needed ? { bytes: half, reason: 'node-size', node: sized?.node } : undefined,
  };
}

/** Call it after each round. */
export function fitWorkloads(
  measured: MeasuredNodes,
  workloads: readonly WatchedWorkload[],
  awaited: AwaitedNodes,
  headroomPerMille: number,
): void {
  const nodes = new Nodes(measured, workloads, awaited);
  const demands = new Map<WatchedWorkload, Demand>();
  for (const workload of workloads) {
    const demand = demandOf(workload, nodes, headroomPerMille);
    demands.set(workload, demand);
    // A lone replica's volume may tie the extra pod of its rollout to the same node.
    const surgesOnSameNode =
      demand.kind === 'deployment' && workload.pods.size === 1 && demand.wanted > demand.unlearned;
    for (const { node, shape } of workload.pods) {
      const onNode = nodes.byName.get(node)?.pods;
      onNode?.push({ workload: demand, request: Number(shape.request) });
      if (surgesOnSameNode && shape.hasClaims) onNode?.push({ workload: demand, request: 0 });
    }
    for (const node of awaited.get(workload) ?? []) nodes.byName.get(node)?.pods.push({ workload: demand, request: 0 });
  }
  const rooms = fitToNodes([...nodes.byName.values()], [...demands.values()]);
  for (const [workload, demand] of demands) {
    const found = rooms.get(demand);
    const room = found && { ...found, node: (found.node as SizedNode | undefined)?.node.name };
    workload.room = nextRoom(workload.room, room ?? demand.cap);
  }
}
