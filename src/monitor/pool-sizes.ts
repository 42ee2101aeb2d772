import type { Inventory } from '../inventory/inventory.js';
import { atLeast } from '../kube/bytes.js';
import { groupBy } from '../text/group.js';
import { memoize } from '../text/memoize.js';
import { PoolPeaks, sizePools, type PastIncident, type PendingRequest, type PoolNode } from '../usage/disk-size.js';
import { MAX_POOLS, type PoolDisk } from '../usage/monitor-report.js';
import { candidateWith, mayRunOn } from '../usage/room/placements.js';

/** Each is tried on every node, so only the largest are counted. */
const MAX_PENDING_PODS = 100;

/** Sizes the node pools after each round. */
export class PoolSizes {
  private readonly peaks = new PoolPeaks();

  constructor(
    private readonly inventory: Inventory,
    private readonly incidents: () => readonly PastIncident[],
    private readonly clock: () => number,
  ) {}

  current(headroomPerMille: number): PoolDisk[] {
    const now = this.clock();
    const evidence = { pending: this.pendingPods(headroomPerMille), incidents: this.incidents(), now };
    return this.peaks.hold(sizePools(this.nodes(headroomPerMille), evidence).slice(0, MAX_POOLS), now);
  }

  /** A queue of batch pods runs one after another, so only one of each workload counts. */
  private pendingPods(headroomPerMille: number): PendingRequest[] {
    const byWorkload = groupBy(this.inventory.pending.values(), ({ target, key }) => `${target.namespace}/${key}`);
    const nodesFor = memoize((placement: string) => {
      const candidate = candidateWith(placement);
      const nodes = [...this.inventory.nodes.values()].flatMap(({ described }) => described ?? []);
      return new Set(nodes.filter((node) => mayRunOn(candidate, node)));
    });
    const pending = [...byWorkload.values()].flatMap((pods) => {
      const [first] = pods;
      const need = this.inventory.workloadOfPending(first)?.propose(headroomPerMille)?.need;
      return (first.shape.runsForEver ? pods : pods.slice(0, 1)).map(
        ({ shape: { request, placement } }): PendingRequest => ({
          request: atLeast(request, need),
          mayRunOn: (node) => nodesFor(placement).has(node),
        }),
      );
    });
    return pending.sort((first, second) => Number(second.request - first.request)).slice(0, MAX_PENDING_PODS);
  }

  private nodes(headroomPerMille: number): PoolNode[] {
    const { inventory } = this;
    const sums = new Map(
      Array.from(inventory.nodes.keys(), (name) => [name, { reserved: 0n, requested: 0n, needed: 0n }]),
    );
    for (const workload of inventory.allWorkloads()) {
      // Not the proposal, which is cut to the very disks that are being sized.
      const need = workload.pods.size === 0 ? undefined : workload.propose(headroomPerMille)?.need;
      for (const { node, shape, isRunning } of workload.pods) {
        const sum = sums.get(node);
        if (sum === undefined) continue;
        if (shape.isReserve && isRunning) sum.reserved += shape.request;
        else sum.requested += shape.request;
        if (!shape.isReserve) sum.needed += need ?? shape.request;
      }
    }
    return [...inventory.nodes.values()].flatMap(({ name, described: node, allocatable, disks, usableDisks }) => {
      const sum = sums.get(name);
      return node && sum ? [{ node, allocatable, disks, usableDisks, ...sum }] : [];
    });
  }
}
