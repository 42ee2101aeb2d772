import type { EvictionLimit } from '../kube/eviction.js';
import { readable } from '../kube/resources.js';
import { quote } from '../text/escape.js';
import { roundedBytes } from '../text/sizes.js';
import { overall, type Bucket } from '../usage/buckets.js';
import type { Proposal, UsageRecord } from '../usage/format.js';
import { fillsEveryLimit } from '../usage/outliers.js';
import { totalOf, type Peaks } from '../usage/peaks.js';
import type { PodShape } from '../usage/pod-shape.js';
import { sizeRequests } from '../usage/sizing.js';
import { shareOf } from './watched-pod.js';
import type { LeftOut, WatchedWorkload } from './workload.js';

export interface ProposalSettings {
  readonly headroomPerMille: number;
  /** The name of a ResourceQuota in the namespace that counts disk requests. */
  readonly quota: string | undefined;
}

const LEFT_OUT: Readonly<Record<LeftOut['why'], string>> = {
  leak: 'kept growing, which looks like a leak, so the proposal leaves its growth out.',
  outlier: 'used over twice as much as the other pods, so the proposal leaves it out.',
  growing: 'is still growing, so the proposal waits until it levels off or finishes.',
};

/** A workload's pods can have different containers, as Ray heads and workers do. The total is for the newest pod's. */
function podRequest(containers: ReadonlyMap<string, bigint>, shape: PodShape | undefined): bigint {
  const running = shape?.containers.filter(({ role }) => role !== 'init') ?? [];
  return running.reduce((total, { name }) => total + (containers.get(name) ?? 0n), 0n) || totalOf(containers);
}

function propose(
  { charged, smallestNode = 0n }: Bucket,
  shape: PodShape | undefined,
  { headroomPerMille, quota }: ProposalSettings,
): { proposal?: Proposal; note?: string } {
  if (quota !== undefined) {
    return {
      note: `No proposal: ResourceQuota ${quote(quota)} counts disk requests, so a larger one could block pods.`,
    };
  }
  if (charged.size === 0) return {};
  const cap = smallestNode / 2n;
  const containers = sizeRequests(charged, headroomPerMille, cap);
  if (containers.size === 0) {
    return { note: 'No proposal: a node that it ran on is gone, or has no allocatable ephemeral-storage to request.' };
  }
  const proposal = { request: podRequest(containers, shape), containers, headroomPerMille };
  const needed = totalOf(sizeRequests(charged, headroomPerMille));
  if (needed <= cap) return { proposal };
  const limit = `${roundedBytes(cap)}, half the allocatable disk of the smallest node that it ran on`;
  return { proposal, note: `It needs ${roundedBytes(needed)}, but the proposal is capped at ${limit}.` };
}

function nearestLimit(limits: readonly EvictionLimit[], peaks: Peaks): string | undefined {
  const measured = limits.flatMap((limit) => {
    const { scope, name = '' } = limit;
    const peak = scope === 'pod' ? peaks.pod : (scope === 'container' ? peaks.containers : peaks.volumes).get(name);
    return peak === undefined ? [] : [{ ...limit, share: shareOf(peak, limit) }];
  });
  const [nearest] = measured.sort((first, second) => second.share - first.share);
  if (nearest === undefined) return undefined;
  const subject = [nearest.tmpfs ? 'tmpfs' : nearest.scope, nearest.name].join(' ').trim();
  return `${Math.floor(nearest.share * 100)}% of ${readable(nearest.limit)} (${subject})`;
}

/** What a workload's object should say, given these buckets. `stored` fills in for a workload that has no pod to ask. */
export function recordOf(
  workload: WatchedWorkload,
  buckets: readonly Bucket[],
  stored: UsageRecord | undefined,
  settings: ProposalSettings,
): UsageRecord | undefined {
  const all = overall(buckets);
  if (all === undefined) return undefined;
  const { namespace, key, leftOut } = workload;
  const shape = workload.newest?.shape;
  const { proposal, note } = propose(all, shape, settings);
  const refills = fillsEveryLimit(all.evictions);
  const notes = [
    note,
    leftOut && `Pod ${quote(leftOut.pod)} ${LEFT_OUT[leftOut.why]}`,
    refills ? 'Its pods were evicted again after their limit was raised, which looks like a leak.' : undefined,
  ];
  return {
    namespace,
    workload: key,
    buckets,
    proposal,
    request: shape === undefined ? stored?.request : shape.request,
    nearestLimit: shape === undefined ? stored?.nearestLimit : nearestLimit(shape.limits, all.peaks),
    leakSuspected: refills || leftOut?.why === 'leak',
    notes: notes.filter((each) => each !== undefined),
  };
}
