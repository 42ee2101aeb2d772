import type { DiskSignal } from '../../../kube/disk-signals.js';
import { POD_COUNT, taintText } from '../../../kube/node.js';
import type { RankedPod } from '../../../kube/placed-pod.js';
import { NANO, type Quantity } from '../../../kube/quantity.js';
import { CPU, DISK, readable } from '../../../kube/resources.js';
import { page, paragraph, percent, size } from '../../../report/layout.js';
import { nearLimitLines, podName, starLines, USE_HEADINGS, useCells } from '../../../report/measured-pods.js';
import { provenanceLines, type Provenance } from '../../../report/provenance.js';
import type { Style } from '../../../report/style.js';
import { bar, table } from '../../../report/table.js';
import { printable } from '../../../text/escape.js';
import type { NodeDisks, NodeUsage, ResourceUsage } from '../node-usage.js';

const BAR_WIDTH = 10;

const LAYOUTS: Readonly<Record<NodeDisks['layout'], string>> = {
  single: 'nodefs and imagefs are one disk.',
  'image-disk': 'Images and writable layers are on imagefs, a disk of their own.',
  'split-image': 'Images are on imagefs, a disk of their own; writable layers are on nodefs.',
};

function heading({ node, podCount }: NodeUsage, style: Style): string[] {
  const pressure = node.conditions.get('DiskPressure');
  const slots = node.allocatable.get(POD_COUNT)?.units;
  const facts = [
    node.conditions.get('Ready') === 'True' ? 'Ready' : style.red('NotReady'),
    ...(node.cordoned ? [style.yellow('cordoned')] : []),
    pressure === 'True'
      ? style.red('DiskPressure')
      : pressure === 'False'
        ? 'no disk pressure'
        : 'disk pressure unknown',
    ...(podCount === undefined ? [] : [`${podCount} of ${slots ?? 0} pods`]),
  ];
  const taints = printable(node.taints.map(taintText).join(', '));
  return [
    `${style.bold(`Node ${printable(node.name)}`)}: ${facts.join(', ')}`,
    ...(taints === '' ? [] : paragraph(taints, '  Taints: ')),
  ];
}

function resourceRow({ resource, allocatable, requested, limited, used }: ResourceUsage, style: Style): string[] {
  const amountText = (quantity: Quantity): string =>
    resource === CPU ? readable(quantity, CPU) : size(quantity.units);
  const whole = allocatable?.nanos ?? 0n;
  const share = (part: Quantity | undefined): string => {
    if (part === undefined) return style.dim('unknown');
    const text = `${bar(part.nanos, whole, BAR_WIDTH)} ${amountText(part).padStart(6)} ${percent(part.nanos, whole).padStart(4)}`;
    return part.nanos > whole ? style.yellow(text) : text;
  };
  const name = resource === DISK ? 'disk' : resource;
  return [name, allocatable === undefined ? 'none' : amountText(allocatable), ...[requested, limited, used].map(share)];
}

function signalRow(signal: DiskSignal, isNearest: boolean, style: Style): string[] {
  const { name, unit, capacity, free, thresholds, room } = signal;
  const amountText = (amount: bigint): string => (unit === 'bytes' ? size(amount) : amount.toString());
  const [first] = thresholds;
  const level =
    first && `${amountText(first.level)}${first.written.endsWith('%') ? ` (${printable(first.written)})` : ''}`;
  let left = '';
  if (room !== undefined) left = room < 0n ? style.red(`${amountText(-room)} short`) : amountText(room);
  return [
    name,
    `${bar((capacity - free) * NANO, capacity * NANO, BAR_WIDTH)} ${amountText(capacity)}`,
    `${amountText(free)} (${percent(free, capacity)})`,
    level === undefined ? 'off' : level + (first?.kind === 'soft' ? ' soft' : ''),
    isNearest ? `${left} ${style.cyan('<- first')}` : left,
  ];
}

function diskLines({ layout, thresholdSource, signals, nearest }: NodeDisks, style: Style): string[] {
  if (signals.length === 0) return ['  The kubelet reports no filesystem.'];
  const source =
    thresholdSource === 'kubelet'
      ? "The thresholds are this kubelet's own."
      : "The thresholds are the kubelet's defaults, as its configz could not be read.";
  const headings = ['SIGNAL', 'CAPACITY', 'FREE', 'EVICTS BELOW', 'ROOM'].map(style.dim);
  return [
    ...table([headings, ...signals.map((signal) => signalRow(signal, signal === nearest, style))], { indent: '  ' }),
    ...paragraph(`${LAYOUTS[layout]} ${source}`, '  ').map(style.dim),
  ];
}

function why({ immunity, standing, excess }: RankedPod, style: Style): string {
  if (immunity !== undefined) return style.dim(`never: ${immunity}`);
  if (standing === 'no-stats') return style.yellow('not measured');
  return standing === 'above-request' ? style.yellow(`${size(excess)} over`) : `${size(-excess)} under`;
}

function orderLines(
  order: readonly RankedPod[],
  disks: NodeDisks,
  namespace: string | undefined,
  style: Style,
): string[] {
  const evictable = order.filter(({ immunity }) => immunity === undefined);
  const rows = [...evictable, ...order.filter(({ immunity }) => immunity !== undefined)].flatMap((pod, index) => {
    if (namespace !== undefined && pod.identity.namespace !== namespace) return [];
    const [place, priority] = pod.immunity === undefined ? [`${index + 1}`, `${pod.priority}`] : ['-', '-'];
    // The name comes last and in full, so that a long one can be copied and upsets no column.
    return [[place, ...useCells(pod), priority, why(pod, style), podName(pod)]];
  });
  if (rows.length === 0) return [`No pods${namespace === undefined ? '' : ` of namespace ${namespace}`} run here.`];
  const filesystem = disks.layout === 'single' ? 'the disk' : (disks.nearest?.filesystem ?? 'nodefs');
  const rule = [
    'Unmeasured pods are evicted first, then pods over their request. Within a group, the lowest priority goes first, then the pod that is furthest over.',
    ...(disks.layout === 'single' ? [] : [`Only what is on ${filesystem} counts.`]),
    ...(disks.nearest?.unit === 'inodes' ? ['If inodes run out first, the order goes by inodes instead.'] : []),
  ];
  const headings = ['#', ...USE_HEADINGS, 'PRIORITY', 'WHY', 'POD'].map(style.dim);
  return [
    style.bold(`Eviction order if ${filesystem} fills`),
    ...table([headings, ...rows], { right: [0, 1, 2, 3, 4, 5, 6] }),
    ...paragraph(rule.join(' ')).map(style.dim),
    ...starLines(order.filter(({ identity }) => namespace === undefined || identity.namespace === namespace)),
  ];
}

/** `namespace` narrows the pods that are listed, and leaves their places in the order as they are. */
export function nodesText(
  usages: readonly NodeUsage[],
  namespace: string | undefined,
  provenance: Provenance,
  style: Style,
): string {
  const blocks = usages.flatMap((usage) => {
    const { resources, disks, evictionOrder: order } = usage;
    const headings = ['', 'ALLOCATABLE', 'REQUESTED', 'LIMITED', 'USED'].map(style.dim);
    const rows = resources.map((resource) => resourceRow(resource, style));
    const shown = order?.filter(({ identity }) => namespace === undefined || identity.namespace === namespace);
    return [
      [...heading(usage, style), ...table([headings, ...rows], { indent: '  ', right: [1] })],
      disks === undefined
        ? [style.yellow('  Its kubelet could not be read, so its use is unknown.')]
        : diskLines(disks, style),
      order === undefined || disks === undefined ? [] : orderLines(order, disks, namespace, style),
      nearLimitLines(shown ?? [], style),
    ];
  });
  return page([provenanceLines(provenance).map(style.dim), ...blocks]);
}
