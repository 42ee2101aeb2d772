import { atMost, floorBytes, MEBIBYTE } from '../../kube/bytes.js';
import { PodFootprint } from '../../kube/footprint.js';
import type { NamespaceLimits } from '../../kube/limit-range.js';
import { isCritical, isLongRunning, type Container } from '../../kube/pod.js';
import { NANO, Quantity } from '../../kube/quantity.js';
import { DISK, type Amount } from '../../kube/resources.js';
import { sum } from '../../kube/totals.js';
import { isDaemon } from '../../kube/workloads.js';
import type { PodUnderReview } from '../findings.js';
import type { Settings } from '../settings.js';

/** The most that the pod may request in all. Half of a maximum leaves room for a container that is injected after us. */
function capOf(footprint: PodFootprint, { defaults, maximum }: Settings, limits: NamespaceLimits): bigint {
  const halves = [maximum.podDiskRequest, limits.disk.Pod.max].map((most) => most && most.units / 2n);
  return atMost(defaults.learned.maxPodDiskRequest.units, floorBytes(footprint.enforcedLimit(DISK)), ...halves);
}

/** Raises the requests that our defaults gave to what the workload has used. Undefined if that changes nothing. */
export function withLearnedRequests(
  footprint: PodFootprint,
  { settings, use, identity }: PodUnderReview,
  limits: NamespaceLimits,
): PodFootprint | undefined {
  const { pod } = footprint;
  if (!settings.defaults.learned.enabled || use === undefined) return undefined;
  // These cannot move to a node with more room, so a larger request could only keep them from running.
  if (isDaemon(identity) || isCritical(pod) || pod.isBound) return undefined;

  const raises = new Map<Container, bigint>();
  let wanted = 0n;
  for (const container of pod.containers.filter(isLongRunning)) {
    const given = container.requests.get(DISK);
    const raise =
      given?.origin === 'defaults' ? (use.measured.proposed.get(container.name) ?? 0n) - given.quantity.units : 0n;
    if (raise <= 0n) continue;
    raises.set(container, raise);
    wanted += raise;
  }
  const { value, longRunning, overhead } = footprint.total('requests', DISK);
  // A sidecar also runs beside the init containers, so it adds to the largest stage.
  const taken = [...raises.keys()].some(({ role }) => role === 'sidecar') ? value : sum(longRunning, overhead);
  const room = atMost(capOf(footprint, settings, limits) - (taken?.units ?? 0n), wanted);
  if (room <= 0n) return undefined;

  const containers = pod.containers.map((container): Container => {
    const given = container.requests.get(DISK)?.quantity.units ?? 0n;
    const raised = given + ((raises.get(container) ?? 0n) * room) / wanted;
    const bytes = raised - (raised % MEBIBYTE);
    if (bytes <= given) return container;
    const learned: Amount = { quantity: new Quantity(bytes * NANO, 'binary'), origin: 'defaults', isLearned: true };
    return { ...container, requests: new Map(container.requests).set(DISK, learned) };
  });
  return new PodFootprint({ ...pod, containers });
}
