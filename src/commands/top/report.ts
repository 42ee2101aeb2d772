import { isNear, type EvictionCheck } from '../../kube/eviction.js';
import { Quantity } from '../../kube/quantity.js';
import { readable } from '../../kube/resources.js';
import { percent, size } from '../../report/layout.js';
import { bytesJson, checkJson } from '../../report/measured-pods.js';
import type { Style } from '../../report/style.js';
import { table } from '../../report/table.js';
import { printable, quote } from '../../text/escape.js';
import { firstFew } from '../../text/words.js';
import type { TopFlags } from './command.js';
import { nearestCheck, type PodDisk, type PodPiece } from './pod-disk.js';
import type { TopResult } from './read-cluster.js';

type TopLayout = Pick<TopFlags, 'allNamespaces' | 'containers' | 'sum' | 'headers'>;

const NO_VALUE = '-';

const checkOf = ({ checks }: PodDisk, { kind, name }: PodPiece): EvictionCheck | undefined =>
  checks.find((check) => check.name === name && (check.scope === 'container') === (kind === 'container'));

function requestCells(used: bigint | undefined, request: bigint | undefined, style: Style): string[] {
  if (request === undefined || request === 0n) return ['none', NO_VALUE];
  const share = used === undefined ? NO_VALUE : percent(used, request);
  return [readable(Quantity.ofBytes(request)), (used ?? 0n) > request ? style.yellow(share) : share];
}

function limitCells(check: EvictionCheck | undefined, style: Style): string[] {
  if (check === undefined) return [NO_VALUE, NO_VALUE];
  const share = percent(check.used, check.limit.units) || 'over';
  return [readable(check.limit), isNear(check) ? style.red(share) : share];
}

const subjectOf = ({ scope, name, tmpfs }: EvictionCheck): string =>
  printable([tmpfs ? 'tmpfs' : scope, name].filter(Boolean).join('/'));

export function topText(pods: readonly PodDisk[], layout: TopLayout, style: Style): string {
  const isAllStored =
    pods.some(({ source }) => source === 'stored') && pods.every(({ source }) => source !== 'kubelet');
  const usedCell = ({ source }: PodDisk, used: bigint | undefined): string =>
    used === undefined ? NO_VALUE : size(used) + (source === 'stored' && !isAllStored ? '*' : '');
  const nameCells = ({ namespace, name }: PodDisk): string[] =>
    [...(layout.allNamespaces === true ? [namespace] : []), name].map(printable);
  const podRow = (pod: PodDisk): string[] => {
    const nearest = nearestCheck(pod);
    return [
      ...nameCells(pod),
      usedCell(pod, pod.used),
      ...requestCells(pod.used, pod.request, style),
      ...limitCells(nearest, style),
      `${pod.inodes ?? NO_VALUE}`,
      nearest === undefined ? NO_VALUE : subjectOf(nearest),
    ];
  };
  const pieceRows = (pod: PodDisk): string[][] =>
    pod.pieces.map((piece) => [
      ...nameCells(pod),
      printable(piece.kind === 'container' ? piece.name : `${piece.kind}/${piece.name}`),
      usedCell(pod, piece.used),
      ...(piece.kind === 'container' ? requestCells(piece.used, piece.request, style) : [NO_VALUE, NO_VALUE]),
      ...limitCells(checkOf(pod, piece), style),
    ]);

  const names = [
    ...(layout.allNamespaces === true ? ['NAMESPACE'] : []),
    ...(layout.containers === true ? ['POD'] : []),
    'NAME',
  ];
  const sizes = [isAllStored ? 'PEAK' : 'USED', 'REQUEST', '%REQUEST', 'LIMIT', '%LIMIT'];
  const headings = [...names, ...sizes, ...(layout.containers === true ? [] : ['INODES', 'LIMIT-OF'])];
  const rows = layout.containers === true ? pods.flatMap(pieceRows) : pods.map(podRow);
  if (layout.sum === true) {
    const used = pods.reduce((total, pod) => total + (pod.used ?? 0n), 0n);
    const request = pods.reduce((total, pod) => total + pod.request, 0n);
    rows.push([
      ...names.map((_, column) => (column === 0 ? 'TOTAL' : '')),
      size(used),
      ...requestCells(used, request, style),
    ]);
  }
  const right = [...sizes, 'INODES'].map((_, column) => names.length + column);
  return `${table(layout.headers ? [headings.map(style.dim), ...rows] : rows, { right }).join('\n')}\n`;
}

/** What the reader must know of values that are not from a kubelet. */
export function storedNote({ pods, unread }: TopResult): string | undefined {
  if (!pods.some(({ source }) => source === 'stored')) return undefined;
  const meaning = "the stored peak of the pod's workload, and not its use now";
  return pods.some(({ source }) => source === 'kubelet')
    ? `* The kubelet of ${firstFew(unread, 3, quote)} could not be read, so this is ${meaning}.`
    : `No kubelet could be read (that takes "get" on nodes/proxy), so PEAK is ${meaning}.`;
}

export function podDiskJson(pod: PodDisk): unknown {
  const { namespace, name, node, source = null, inodes } = pod;
  const nearest = nearestCheck(pod);
  const piecesOf = (...kinds: PodPiece['kind'][]): PodPiece[] => pod.pieces.filter(({ kind }) => kinds.includes(kind));
  return {
    ...{ namespace, name, node, source },
    used: bytesJson(pod.used),
    inodes: inodes === undefined ? null : Number(inodes),
    request: bytesJson(pod.request),
    nearestLimit: nearest === undefined ? null : checkJson(nearest),
    containers: piecesOf('container').map(({ name, used, request }) => ({
      name,
      used: bytesJson(used),
      request: bytesJson(request),
    })),
    volumes: piecesOf('volume', 'tmpfs').map(({ kind, name, used }) => ({
      name,
      used: bytesJson(used),
      tmpfs: kind === 'tmpfs',
    })),
  };
}
