import type { PodFootprint } from '../../../kube/footprint.js';
import type { Quantity } from '../../../kube/quantity.js';
import { CORE_RESOURCES, DISK, readable, type CoreResource, type Side } from '../../../kube/resources.js';
import type { Total } from '../../../kube/totals.js';
import { cellName } from '../../../report/layout.js';
import type { Style } from '../../../report/style.js';
import { bar, table } from '../../../report/table.js';

const BAR_WIDTH = 14;
const SIDES: readonly Side[] = ['requests', 'limits'];

export const resourceLabel = (resource: string): string => (resource === DISK ? 'disk' : resource);

interface StageRow {
  readonly label: string;
  readonly value: Quantity | undefined;
  readonly decides: boolean;
}

function stagesOf({ pod }: PodFootprint, side: Side, resource: CoreResource, total: Total): StageRow[] {
  const firstSidecar = pod.containers.find(({ role }) => role === 'sidecar');
  const stages = total.initStages.map(({ container, value }): StageRow => {
    const beside = firstSidecar !== undefined && firstSidecar.index < container.index ? ' + sidecars' : '';
    return {
      label: `init ${cellName(container.name, beside === '' ? 22 : 12)}${beside}`,
      value,
      decides: container === total.dominant,
    };
  });
  return [
    ...stages,
    { label: 'running', value: total.longRunning, decides: !total.setByPod && total.dominant === undefined },
    { label: 'spec.resources', value: pod.podLevel?.[side].get(resource)?.quantity, decides: total.setByPod },
    { label: '+ overhead', value: total.overhead, decides: false },
  ];
}

function totalCell(footprint: PodFootprint, side: Side, resource: CoreResource, style: Style): string {
  const { value } = footprint.total(side, resource);
  if (value === undefined) return style.dim('none');
  // PodLimits sums what there is, but memory and CPU are capped only if every container has a limit.
  if (side === 'limits' && footprint.enforcedLimit(resource) === undefined) return 'none: a container has no limit';
  return style.bold(readable(value, resource));
}

function resourceRows(footprint: PodFootprint, resource: CoreResource, style: Style): string[][] {
  const [requests = [], limits = []] = SIDES.map((side) =>
    stagesOf(footprint, side, resource, footprint.total(side, resource)),
  );
  const largest = [...requests, ...limits].reduce(
    (most, { value }) => (value && value.nanos > most ? value.nanos : most),
    0n,
  );
  const pairs = requests.map((request, index) => [request, limits[index] ?? request] as const);
  const shown = pairs.filter((pair) => pair.some(({ value }) => value !== undefined));
  const cell = ({ value, decides }: StageRow, counts: boolean): string => {
    if (value === undefined) return '';
    const text = `${bar(value.nanos, largest, BAR_WIDTH)} ${readable(value, resource)}`;
    return decides && counts ? `${text} ${style.cyan('<- sets it')}` : text;
  };
  const isCapped = footprint.enforcedLimit(resource) !== undefined;
  // Where the running containers are all there is, the total says it all.
  const isPlain = shown.every(([{ label }]) => label === 'running');
  return [
    [resourceLabel(resource), ...SIDES.map((side) => totalCell(footprint, side, resource, style))],
    ...(isPlain
      ? []
      : shown.map(([request, limit]) => [`  ${request.label}`, cell(request, true), cell(limit, isCapped)])),
  ];
}

/** The pod's requests and limits, with a bar for each stage that it goes through. */
export function totalLines(footprint: PodFootprint, style: Style): string[] {
  const rows = CORE_RESOURCES.flatMap((resource) => resourceRows(footprint, resource, style));
  const hasInit = footprint.pod.containers.some(({ role }) => role === 'init');
  return [
    style.bold('Pod totals') + (hasInit ? ': init containers run one at a time, and the largest stage counts' : ''),
    ...table([['', 'REQUEST', 'LIMIT'].map(style.dim), ...rows], { indent: '  ' }),
  ];
}
