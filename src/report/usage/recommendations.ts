import { inBinary, raisedLimit, type Recommendation } from '../../analysis/usage/recommendation.js';
import type { Sizing, SizingOptions } from '../../analysis/usage/sizing.js';
import type { Coverage } from '../../cluster/usage-sampler.js';
import { readable } from '../../kube/resources.js';
import { count } from '../../text/words.js';
import type { Style } from '../style.js';
import { table } from '../table.js';
import { cellName, objectName, page, paragraph, size } from './layout.js';
import { bytesJson } from './measured-pods.js';

export interface Advice {
  readonly recommendations: readonly Recommendation[];
  readonly coverage: Coverage;
  readonly sizing: SizingOptions;
}

const KEPT: Readonly<Record<NonNullable<Sizing['kept']>, string>> = {
  injected: 'kept: not in the template',
  'zero-limit': 'kept: its limit is 0',
  init: 'kept: an init container',
};

const declared = (bytes: bigint | undefined): string => (bytes === undefined ? 'none' : readable(inBinary(bytes)));

export function spanText(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  const parts = [`${Math.floor(seconds / 3600)}h`, `${Math.floor(seconds / 60) % 60}m`, `${seconds % 60}s`];
  return parts.filter((part) => !part.startsWith('0')).join('') || '0s';
}

export const nameOf = ({ usage: { workload } }: Recommendation): string =>
  objectName(workload.kind, workload.namespace, workload.name);

/** How much data there was, and what was made of it. */
export function basisOf({ recommendations, coverage, sizing }: Advice): string {
  const { rounds, spanMs, unmeasuredPods, droppedWorkloads, interrupted } = coverage;
  const pods = recommendations.reduce((total, { usage }) => total + usage.pods, 0);
  const often = rounds <= 1 ? 'once' : `${rounds} times over ${spanText(spanMs)}`;
  return [
    `Measured ${count(pods, 'pod')} ${often}${interrupted ? ', until interrupted' : ''}.`,
    `Each request is the peak plus ${sizing.headroomPerMille / 10}%, and at least ${declared(sizing.minimum)}.`,
    ...(rounds <= 1 ? ['One sample misses peaks and growth: --duration watches for longer.'] : []),
    ...(unmeasuredPods > 0 ? [`${count(unmeasuredPods, 'more pod')} had no figures in the last sample.`] : []),
    ...(droppedWorkloads > 0 ? [`${count(droppedWorkloads, 'small workload')} that ended early went unlisted.`] : []),
  ].join(' ');
}

/** What to know before applying the figures. */
export function cautionsOf({ usage, containers, notes }: Recommendation): string[] {
  const raised = containers.filter((sizing) => raisedLimit(sizing) !== undefined);
  return [
    ...(usage.growth === undefined
      ? []
      : [`Still growing, by about ${size(usage.growth)} an hour, so the peak is yet to come.`]),
    ...raised.map(
      ({ container, limit, request }) =>
        `The limit of ${cellName(container.name, 63)} rises from ${declared(limit)} to ${declared(request)}, as a request cannot pass it.`,
    ),
    ...notes,
  ];
}

function containerRow({ container, kept, peak, current, request, shared }: Sizing, style: Style): string[] {
  // Every pod has a few kibibytes of its own, which are not worth a remark.
  const note = shared > 1n << 20n ? `${size(shared)} of it for the rest of the pod` : '';
  return [
    cellName(container.name) + (container.role === 'app' ? '' : ` (${container.role})`),
    peak === undefined ? '-' : size(peak),
    declared(current),
    kept === undefined ? style.bold(declared(request)) : declared(current),
    style.dim(kept === undefined ? note : KEPT[kept]),
  ];
}

function workloadLines(recommendation: Recommendation, style: Style): string[] {
  const { usage, containers, currentRequest, request, patch, obstacle } = recommendation;
  const volumes = [...usage.peaks.volumes].map(([name, bytes]) => [`${cellName(name)} (volume)`, size(bytes)]);
  const isOver = usage.peaks.pod > (currentRequest?.units ?? 0n);
  const verdict = isOver
    ? style.yellow('over its request now')
    : patch === undefined && obstacle === undefined
      ? 'no change'
      : '';
  const rows = [
    ['', 'PEAK', 'REQUEST', 'PROPOSED'].map(style.dim),
    ...containers.map((sizing) => containerRow(sizing, style)),
    ...volumes,
    ['the whole pod', size(usage.peaks.pod), declared(currentRequest?.units), style.bold(readable(request)), verdict],
  ];
  return [
    `${style.bold(nameOf(recommendation))}: ${count(usage.pods, 'pod')}, ${count(usage.samples, 'sample')}`,
    ...table(rows, { indent: '  ', right: [1, 2, 3] }),
    ...cautionsOf(recommendation).flatMap((caution) => paragraph(caution, '  ! ').map(style.yellow)),
    ...(obstacle === undefined ? [] : paragraph(`No patch: ${obstacle}.`, '  ')),
  ];
}

export function adviceText(advice: Advice, style: Style): string {
  const patches = advice.recommendations.filter(({ patch }) => patch !== undefined).length;
  const next = patches === 0 ? '' : ` Add -o patch for ${count(patches, 'kubectl command')}.`;
  return page([...advice.recommendations.map((each) => workloadLines(each, style)), paragraph(basisOf(advice) + next)]);
}

function recommendationJson(recommendation: Recommendation): unknown {
  const { usage, containers, currentRequest, request, patch, obstacle } = recommendation;
  const { group, kind, namespace, name } = usage.workload;
  const figure = (bytes: bigint | undefined): string | null =>
    bytes === undefined ? null : inBinary(bytes).canonical();
  return {
    group,
    kind,
    namespace,
    name,
    pods: usage.pods,
    samples: usage.samples,
    peak: bytesJson(usage.peaks.pod),
    currentRequest: currentRequest?.canonical() ?? null,
    request: request.canonical(),
    growing: usage.growth !== undefined,
    growthPerHour: bytesJson(usage.growth),
    containers: containers.map((sizing) => ({
      name: sizing.container.name,
      role: sizing.container.role,
      peak: bytesJson(sizing.peak),
      currentRequest: figure(sizing.current),
      request: figure(sizing.kept === undefined ? sizing.request : sizing.current),
      shared: bytesJson(sizing.shared),
      currentLimit: figure(sizing.limit),
      limit: figure(raisedLimit(sizing) ?? sizing.limit),
      kept: sizing.kept ?? null,
    })),
    volumes: Object.fromEntries(Array.from(usage.peaks.volumes, ([volume, bytes]) => [volume, bytesJson(bytes)])),
    notes: cautionsOf(recommendation),
    patch: patch ?? null,
    noPatchReason: obstacle ?? null,
  };
}

export function adviceJson({ recommendations, coverage, sizing }: Advice): Record<string, unknown> {
  const { spanMs, ...counts } = coverage;
  return {
    workloads: recommendations.map(recommendationJson),
    summary: {
      ...counts,
      seconds: Math.round(spanMs) / 1000,
      headroomPercent: sizing.headroomPerMille / 10,
      minimum: bytesJson(sizing.minimum),
    },
  };
}
