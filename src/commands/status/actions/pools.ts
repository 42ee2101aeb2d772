// The actions for a pool: a reserve, room for that reserve, and larger disks.
import { settingsOf, type NodeSettings } from '../../../kube/node-settings.js';
import { DISK } from '../../../kube/resources.js';
import { reserveFor } from '../../../kube/usable-disk.js';
import { podName } from '../../../report/measured-pods.js';
import { evictionOrderOn } from '../../../snapshot/disk-use.js';
import { isShort, needsReserve, sizeText } from '../../../snapshot/node-risk.js';
import type { ClusterNode } from '../../../snapshot/node.js';
import type { ClusterPod } from '../../../snapshot/pod.js';
import { printable, quote } from '../../../text/escape.js';
import { count, firstFew } from '../../../text/words.js';
import type { PoolDisk } from '../../../usage/monitor-report.js';
import { writtenSize } from '../../../usage/sizing.js';
import type { AssessedNode, ClusterDisks } from '../cluster-disks.js';
import { worstOf, type Action, type ActionInputs } from './action.js';

/** A larger disk always helps, but costs money and replaces nodes, so the causes come first. */
const DISK_SIZE_EFFECT = 0.01;
const NAMES_SHOWN = 3;

const subjectOf = ({ pool }: PoolDisk): string => printable(`pool/${pool}`);
const inPool = ({ pool }: PoolDisk, { pools }: ClusterDisks): string =>
  pools.every((other) => other.pool === pool) ? '' : ` of pool ${quote(pool)}`;
const isOvercommitted = ({ risks }: AssessedNode): boolean => risks.some(({ id }) => id === 'overcommitted');
const written = (bytes: number): string => writtenSize(BigInt(bytes));

const settingsFor = ({ pool }: PoolDisk, { nodes }: ClusterDisks): NodeSettings =>
  settingsOf(nodes.find((node) => node.pool === pool)?.node);

const overpromises = ({ allocatable, usable, capacity }: PoolDisk): boolean =>
  allocatable !== undefined && usable !== undefined && needsReserve(allocatable, usable, capacity);

/**
 * The chart's whole `reserve` list, since an upgrade replaces it. No label selects the nodes that have no pool, so
 * their entry covers every node, and each labelled pool gets what it needs beyond that.
 */
export function reserveValues(pools: readonly PoolDisk[]): { nodeSelector?: PoolDisk['nodeSelector']; size: string }[] {
  const totals = pools
    .filter(({ reserve }) => reserve !== undefined)
    .map((pool) => ({
      nodeSelector: pool.nodeSelector,
      total: (overpromises(pool) ? pool.reserve : pool.reserved) ?? 0,
    }));
  const unlabelled = totals.filter(({ nodeSelector }) => Object.keys(nodeSelector).length === 0);
  const everywhere = unlabelled.length === 0 ? 0 : Math.min(...unlabelled.map(({ total }) => total));
  // Control planes with disks of two sizes are two pools with one selector.
  const bySelector = new Map(
    totals
      .filter((entry) => !unlabelled.includes(entry) && entry.total > everywhere)
      .sort((first, second) => second.total - first.total)
      .map(({ nodeSelector, total }) => [
        JSON.stringify(nodeSelector),
        { nodeSelector, size: written(total - everywhere) },
      ]),
  );
  return [...(everywhere > 0 ? [{ size: written(everywhere) }] : []), ...bySelector.values()];
}

/** On an overcommitted node that is often a small service, which is within its request. */
function firstToGo(node: ClusterNode | undefined): string {
  if (node?.kubelet === undefined) return '';
  const first = evictionOrderOn(node, { filesystem: 'nodefs', unit: 'bytes' }).find(
    ({ pod, standing }) => pod.shape.evictable && standing !== 'no-stats',
  );
  return first === undefined ? '' : ` On ${quote(node.name)}, pod ${podName(first.pod)} would go first.`;
}

function reserveAction(pool: PoolDisk, command: string | undefined, { disks }: ActionInputs): Action {
  const { allocatable = 0, usable = 0, capacity } = pool;
  const more = writtenSize(reserveFor(BigInt(allocatable), BigInt(usable)));
  const setting = settingsFor(pool, disks).reserve;
  const overcommitted = disks.nodes.filter((node) => node.pool === pool.pool && isOvercommitted(node));
  const excess = Math.max(0, ...overcommitted.map((node) => node.requested - (node.usable ?? 0)));
  const viaChart = `the chart value reserve: ${JSON.stringify(reserveValues([pool]))}`;
  return {
    id: 'reserve',
    subject: subjectOf(pool),
    advice: `Reserve ${more}${(pool.reserved ?? 0) > 0 ? ' more' : ''} on each node${inPool(pool, disks)}.`,
    evidence: `The scheduler hands out ${sizeText(allocatable)} of a node, but pods are evicted at ${sizeText(usable)}, whatever they request.${firstToGo(overcommitted[0]?.node)}`,
    command,
    setting: setting === undefined ? (command === undefined ? viaChart : undefined) : `add ${more} to ${setting}`,
    isUrgent: overcommitted.length > 0,
    effect: (overcommitted.length > 0 ? excess : allocatable - usable) / capacity,
  };
}

/** The smallest pod that frees `bytes`, or else the largest, of those that a controller would recreate elsewhere. */
function podToMove({ pods }: ClusterNode, bytes: number): ClusterPod | undefined {
  const smallestFirst = pods
    .filter(
      ({ shape, controller }) =>
        shape.evictable && shape.request > 0n && controller !== undefined && controller.kind !== 'DaemonSet',
    )
    .sort((first, second) => Number(first.shape.request - second.shape.request));
  return smallestFirst.find(({ shape }) => Number(shape.request) >= bytes) ?? smallestFirst.at(-1);
}

/** A reserve pod never preempts, so it waits until its node has that much unrequested. */
function pendingReserveAction({ snapshot, disks, commands }: ActionInputs): Action | undefined {
  const waiting = snapshot.pods.filter(
    ({ shape, phase, node }) => shape.isReserve && phase === 'Pending' && node === '',
  );
  const wanted = new Map(waiting.map(({ daemonNode, shape }) => [daemonNode, Number(shape.request)]));
  const nodes = disks.nodes.filter(({ node }) => wanted.has(node.name));
  const [first] = nodes;
  if (first === undefined) return undefined;
  const { node, requested, usable = 0 } = first;
  const size = wanted.get(node.name) ?? 0;
  const toMove = podToMove(node, requested + size - Number(node.allocatable.get(DISK)?.units ?? 0n));
  const names = firstFew(nodes, NAMES_SHOWN, (each) => quote(each.node.name));
  return {
    id: 'reserve-pending',
    subject: printable(`node/${node.name}`),
    advice: `Make room for the reserve on ${nodes.length === 1 ? 'node' : 'nodes'} ${names}: let pods there finish, or move some.`,
    evidence: `${nodes.length === 1 ? 'Its reserve pod is' : `${count(nodes.length, 'reserve pod')} are`} Pending. On ${quote(node.name)} it needs ${sizeText(size)}, and pods request ${sizeText(requested)}. It gets the first room that is freed.`,
    command: toMove && commands.kubectl('delete', 'pod', toMove.name, '-n', toMove.namespace),
    setting: toMove === undefined ? 'a smaller size in the chart value reserve' : undefined,
    isUrgent: nodes.some(isOvercommitted),
    effect: Math.max(requested - usable, size) / Math.max(1, requested + size),
  };
}

/** Only a running reserve counts, so its pool would be told to reserve again. */
function unstartedReserveAction(pools: readonly PoolDisk[], { disks, commands }: ActionInputs): Action | undefined {
  const lacking = new Set(pools.map(({ pool }) => pool));
  const actions = disks.nodes.flatMap((assessed): Action[] => {
    const { node, pool } = assessed;
    const pod = node.pods.find(({ shape, phase }) => shape.isReserve && phase === 'Pending');
    if (pod === undefined || !lacking.has(pool)) return [];
    return [
      {
        id: 'reserve-pending',
        subject: printable(`node/${node.name}`),
        advice: `See why the reserve has not started on node ${quote(node.name)}.`,
        evidence: `Pod ${podName(pod)} has its room, but is still Pending. If its image is the cause, change the chart value reserveImage.`,
        command: commands.kubectl('describe', 'pod', pod.name, '-n', pod.namespace),
        isUrgent: isOvercommitted(assessed),
        effect: 0,
      },
    ];
  });
  return worstOf(actions, 'node');
}

export function reserveActions(inputs: ActionInputs): Action | undefined {
  const { disks, commands } = inputs;
  const values = reserveValues(disks.pools);
  const command = values.length === 0 ? undefined : commands.helmJson('reserve', values);
  const lacking = disks.pools.filter(overpromises);
  const actions = lacking.map((pool) => reserveAction(pool, command, inputs));
  return pendingReserveAction(inputs) ?? unstartedReserveAction(lacking, inputs) ?? worstOf(actions, 'pool');
}

export function diskSizeActions({ disks }: ActionInputs): Action | undefined {
  const actions = disks.pools.flatMap((pool): Action[] => {
    const { needed, capacity, images, other, pods, keptFree, ranOutAt, pendingPods, filesystem } = pool;
    const full = disks.nodes.find(({ pool: name, bytes }) => name === pool.pool && isShort(bytes));
    if (needed <= capacity && full === undefined) return [];
    // A disk that only just holds what is on it is still at risk, so the advice is for a fifth more.
    const size = written(Math.ceil((1.2 * Math.max(needed, capacity)) / 2 ** 30) * 2 ** 30);
    const evidence = [
      `Node ${quote(pool.node)} needs ${sizeText(pods)} for pods, ${sizeText(images)} for images, ${sizeText(other)} for the rest and ${sizeText(keptFree)} free, and has ${sizeText(capacity)}.`,
      ...(pendingPods > 0 ? [`That includes ${count(pendingPods, 'Pending pod')}.`] : []),
      ...(ranOutAt === undefined ? [] : ['The pool has run out of disk within the last day.']),
    ];
    return [
      {
        id: 'disk-size',
        subject: subjectOf(pool),
        advice: `Give the nodes${inPool(pool, disks)} ${filesystem === 'imagefs' ? 'image disks' : 'disks'} of ${size} or more, or add nodes.`,
        evidence: evidence.join(' '),
        setting: settingsFor(pool, disks).diskSize,
        isUrgent: full !== undefined,
        effect: (DISK_SIZE_EFFECT * needed) / capacity,
      },
    ];
  });
  return worstOf(actions, 'pool');
}
