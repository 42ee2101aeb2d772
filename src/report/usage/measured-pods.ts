import { diskRequestOf, nearLimits, type MeasuredPod } from '../../analysis/usage/placed-pod.js';
import type { EvictionCheck } from '../../kube/eviction.js';
import { NANO, Quantity } from '../../kube/quantity.js';
import { DISK, readable } from '../../kube/resources.js';
import { printable } from '../../text/escape.js';
import type { Style } from '../style.js';
import { checkSubject, paragraph, percent, size } from './layout.js';

export const USE_HEADINGS = ['LAYER', 'LOGS', 'VOLUMES', 'TOTAL', 'REQUEST'];

export function useCells(pod: MeasuredPod): string[] {
  const { use } = pod;
  const request = pod.footprint.total('requests', DISK).value;
  const figures = [use?.layers, use?.logs, use?.volumes, use?.total].map((bytes) =>
    bytes === undefined ? '-' : size(bytes),
  );
  return [...figures, request === undefined ? 'none' : readable(request)];
}

/** A lone container's limit is also the pod's, which the kubelet checks first. */
function distinct(checks: readonly EvictionCheck[]): EvictionCheck[] {
  const podLimit = checks.find(({ scope }) => scope === 'pod')?.limit;
  return checks.filter(({ scope, limit }) => scope !== 'container' || podLimit?.equals(limit) !== true);
}

export function nearLimitLines(pods: readonly MeasuredPod[], style: Style): string[] {
  const lines = pods.flatMap((pod) =>
    distinct(nearLimits(pod)).flatMap((check) => {
      const { used, limit, exceeded } = check;
      const share = exceeded ? 'over the limit' : percent(used * NANO, limit.nanos);
      const name = printable(`${pod.identity.namespace ?? ''}/${pod.identity.name}`);
      const text = `${name}: ${checkSubject(check)} uses ${size(used)} of ${readable(limit)} (${share})`;
      return paragraph(text, '  ').map(exceeded ? style.red : style.yellow);
    }),
  );
  return lines.length === 0
    ? []
    : [style.bold('Near a limit of their own, which evicts with or without pressure'), ...lines];
}

export const bytesJson = (bytes: bigint | undefined): string | null =>
  bytes === undefined ? null : Quantity.ofBytes(bytes).canonical();

export function measuredPodJson(pod: MeasuredPod): Record<string, unknown> {
  const { identity, use } = pod;
  const near = nearLimits(pod);
  return {
    namespace: identity.namespace ?? null,
    name: identity.name,
    node: pod.node === '' ? null : pod.node,
    request: bytesJson(diskRequestOf(pod)),
    use:
      use === undefined
        ? null
        : {
            writableLayers: bytesJson(use.layers),
            logs: bytesJson(use.logs),
            volumes: bytesJson(use.volumes),
            total: bytesJson(use.total),
          },
    limits: pod.checks.map((check) => ({
      scope: check.scope,
      name: check.name ?? null,
      limit: check.limit.canonical(),
      used: bytesJson(check.used),
      near: near.includes(check),
      exceeded: check.exceeded,
    })),
  };
}
