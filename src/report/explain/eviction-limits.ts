import { hasOwnLimitChecked, type EvictionCheck } from '../../kube/eviction.js';
import type { Footprint } from '../../kube/footprint.js';
import { describe, isCritical, isLongRunning, type Container, type EmptyDir } from '../../kube/pod.js';
import { NANO, type Quantity } from '../../kube/quantity.js';
import { DISK, nonZero, readable } from '../../kube/resources.js';
import { kubernetesVersion } from '../../kube/version.js';
import { firstFew } from '../../text/words.js';
import type { Style } from '../style.js';
import { bar, table } from '../table.js';
import { cellName, paragraph, roomIn, size } from '../usage/layout.js';
import type { ExplainSubject } from './subject.js';

interface Row {
  readonly name: string | undefined;
  readonly limit: Quantity | undefined;
  /** Why the kubelet does not act on it, if so. */
  readonly idle?: string | undefined;
}

const BAR_WIDTH = 20;
const INDENT = '       ';

function emptyDirRow({ name, medium, sizeLimit }: EmptyDir): Row {
  const limit = nonZero(sizeLimit);
  return { name, limit, idle: limit && medium === 'memory' ? 'never passed: a full tmpfs refuses writes' : undefined };
}

function containerRow(container: Container, kubeletMinor: number): Row {
  const limit = nonZero(container.limits.get(DISK));
  if (limit === undefined || hasOwnLimitChecked(container, kubernetesVersion(kubeletMinor)))
    return { name: container.name, limit };
  const idle =
    container.role === 'init' ? 'not checked for an init container' : 'not checked for a sidecar before kubelet 1.37';
  return { name: container.name, limit, idle };
}

/** The pod's limit is the one that nobody wrote, so it gets a sentence. */
function podLimitSentence(footprint: Footprint): string {
  const { value, dominant, longRunning, overhead } = footprint.total('limits', DISK);
  if (value === undefined) return 'No container has a disk limit, so the pod has none.';
  const { containers } = footprint.pod;
  const running = containers.filter(isLongRunning);
  const limited = running.filter(({ limits }) => limits.has(DISK));
  const unlimited = running.filter(({ limits }) => !limits.has(DISK));
  const withFigure = (each: Container): string =>
    `${cellName(each.name)} (${readable(each.limits.get(DISK)?.quantity ?? value)})`;
  const beside = limited.filter(({ role, index }) => role === 'sidecar' && index < (dominant?.index ?? 0));
  const source =
    dominant === undefined
      ? `${limited.length === 1 ? 'It is the limit' : 'It is the sum of the limits'} of ${firstFew(limited, 4, withFigure)}`
      : `It is set by ${describe(dominant)}${beside.length === 0 ? '' : ` plus ${firstFew(beside, 3, withFigure)}`}`;
  return [
    `${source}${overhead === undefined ? '' : `, plus ${readable(overhead)} of overhead`}.`,
    ...(dominant && longRunning ? [`The running containers add up to only ${readable(longRunning)}.`] : []),
    ...(unlimited.length > 0
      ? [
          `It also caps ${firstFew(unlimited, 4, describe)}, with no limit of ${unlimited.length === 1 ? 'its' : 'their'} own.`,
        ]
      : []),
    ...(value.isZero ? ['A total of 0 is enforced, so the first byte evicts.'] : []),
  ].join(' ');
}

function pressureSentence(footprint: Footprint): string {
  const { value } = footprint.total('requests', DISK);
  const own =
    value === undefined || value.isZero ? 'This one requests nothing.' : `This one requests ${readable(value)}.`;
  return `If the node's disk fills, pods above their request go first. ${own}`;
}

function useCell(check: EvictionCheck, style: Style): string {
  const filled = bar(check.used * NANO, check.limit.nanos || 1n, BAR_WIDTH);
  const room = roomIn(check);
  return check.exceeded
    ? style.red(`${filled}  ${size(check.used)} used, ${size(-room)} over`)
    : `${filled}  ${size(check.used)} used, ${size(room)} left`;
}

/** The three kinds of limit, each with the use in `checks` beside it. */
export function evictionLimitLines(
  { footprint, kubeletMinor }: ExplainSubject,
  checks: readonly EvictionCheck[],
  style: Style,
): string[] {
  const { pod } = footprint;
  if (isCritical(pod)) {
    return [
      style.bold('Eviction limits'),
      '  None: the kubelet never evicts a system-critical or static pod, whatever its limits say.',
    ];
  }
  const groups: [EvictionCheck['scope'], string, Row[]][] = [
    ['emptyDir', '1. Each emptyDir: the files in it', pod.emptyDirs.map(emptyDirRow)],
    [
      'pod',
      '2. The whole pod: all writable layers, logs, disk emptyDirs and configMaps',
      [{ name: undefined, limit: footprint.enforcedLimit(DISK) }],
    ],
    [
      'container',
      '3. Each container: its writable layer and logs, but no volume',
      pod.containers.map((each) => containerRow(each, kubeletMinor)),
    ],
  ];
  const cells = groups.flatMap(([scope, , rows]) =>
    rows.map(({ name, limit, idle }) => {
      const check = checks.find((each) => each.scope === scope && each.name === name && limit?.equals(each.limit));
      const remark = idle === undefined ? check && useCell(check, style) : style.dim(idle);
      return [
        name === undefined ? 'pod' : cellName(name),
        limit === undefined ? style.dim('none') : style.bold(readable(limit)),
        remark ?? '',
      ];
    }),
  );
  // One table for all three, so that their figures line up.
  const lines = table(cells, { indent: INDENT, right: [1] });
  return [
    style.bold('Eviction limits, in the order that the kubelet checks them'),
    ...groups.flatMap(([scope, title, rows]) => [
      `  ${title}`,
      ...(rows.length === 0 ? [INDENT + style.dim('the pod has none')] : lines.splice(0, rows.length)),
      ...(scope === 'pod' ? paragraph(podLimitSentence(footprint), INDENT) : []),
    ]),
    ...paragraph(pressureSentence(footprint), '  '),
  ];
}
