import type { NodeDisk } from '../kube/disk-parts.js';
import type { Threshold } from '../kube/disk-signals.js';
import type { Node } from '../kube/node.js';
import { compareText, groupBy } from '../text/group.js';
import { roundedBytes } from '../text/sizes.js';

/** How large one disk of a pool's nodes should be, in bytes: `images + other + pods + keptFree = needed`. */
export interface PoolDisk {
  readonly pool: string;
  readonly filesystem: string;
  readonly nodes: number;
  /** The node that needs the most, whose figures these are. */
  readonly node: string;
  readonly capacity: number;
  readonly images: number;
  readonly other: number;
  readonly pods: number;
  readonly keptFree: number;
  /** The eviction threshold that `keptFree` comes from, as it is written. Empty if the kubelet has none. */
  readonly threshold: string;
  readonly needed: number;
  /** The least size at which the scheduler still fits each node's present requests. */
  readonly neededForRequests: number;
}

interface MeasuredDisk extends Pick<NodeDisk, 'filesystem' | 'bytes'> {
  /** Those of its free bytes. */
  readonly thresholds: readonly Threshold[];
}

interface NodeNeeds {
  readonly node: Pick<Node, 'name' | 'labels'>;
  readonly disk: MeasuredDisk;
  readonly allocatable: bigint;
  /** The sums over its pods. */
  readonly proposed: bigint;
  readonly requested: bigint;
}

const GIBIBYTE = 2 ** 30;
// Kubernetes has no label for a node pool. The instance type is the nearest thing where no provider sets one.
const POOL_LABELS = [
  'cloud.google.com/gke-nodepool',
  'eks.amazonaws.com/nodegroup',
  'alpha.eksctl.io/nodegroup-name',
  'karpenter.sh/nodepool',
  'kubernetes.azure.com/agentpool',
  'doks.digitalocean.com/node-pool',
  'kops.k8s.io/instancegroup',
  'node.kubernetes.io/instance-type',
];

const inWholeGibibytes = (bytes: number): number => Math.ceil(bytes / GIBIBYTE) * GIBIBYTE;

/** Nodes that have no pool are grouped by their role and the size of their disk. */
function poolOf({ node: { labels }, disk }: NodeNeeds): string {
  const named = POOL_LABELS.map((label) => labels.get(label)).find(Boolean);
  const role = labels.has('node-role.kubernetes.io/control-plane') ? 'control plane' : 'nodes';
  return named ?? `(${role} of ${roundedBytes(disk.bytes.capacity)})`;
}

/** A percentage grows with the disk. */
function sizeHolding(used: number, { written, level }: Threshold): number {
  return written.endsWith('%') ? used / (1 - Math.min(0.99, Number.parseFloat(written) / 100)) : used + Number(level);
}

function sizeDisk(needs: NodeNeeds): PoolDisk {
  const { node, disk, allocatable, proposed, requested } = needs;
  const { filesystem, bytes, thresholds } = disk;
  const isNodeFs = filesystem === 'nodefs';
  // A proposal does not say how much of it is writable layers, so a separate image disk counts those as they are now.
  const pods = Number(isNodeFs ? proposed : bytes.pods);
  const [capacity, images, other] = [Number(bytes.capacity), Number(bytes.images), Number(bytes.other)];
  const used = images + other + pods;
  const [strictest] = thresholds.toSorted((first, second) => sizeHolding(used, second) - sizeHolding(used, first));
  const needed = inWholeGibibytes(strictest === undefined ? used : sizeHolding(used, strictest));
  const forRequests = isNodeFs && allocatable > 0n ? (Number(requested) * capacity) / Number(allocatable) : 0;
  return {
    ...{ pool: poolOf(needs), filesystem, nodes: 1, node: node.name, capacity, images, other, pods },
    keptFree: needed - used,
    threshold: strictest?.written ?? '',
    needed,
    neededForRequests: inWholeGibibytes(forRequests),
  };
}

/** The nodes of a pool share one disk size, so the node that needs the most decides it. */
export function sizePools(disks: readonly NodeNeeds[]): PoolDisk[] {
  const pools = groupBy(disks.map(sizeDisk), ({ pool, filesystem }) => `${pool} ${filesystem}`);
  const sized = Array.from(pools.values(), (all) => ({
    ...all.reduce((most, each) => (each.needed > most.needed ? each : most)),
    nodes: all.length,
    neededForRequests: all.reduce((most, { neededForRequests }) => Math.max(most, neededForRequests), 0),
  }));
  return sized.sort((first, second) => compareText(first.pool, second.pool));
}
