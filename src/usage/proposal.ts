import { atMost, MEBIBYTE } from '../kube/bytes.js';
import { ENOUGH_RUNS, type Bucket } from './buckets.js';
import { FIRST_RUNS } from './history.js';
import { levelFor } from './levels.js';
import type { NodeCap } from './node-cap.js';
import { totalOf, type Sizes } from './peaks.js';
import { sizeFor, writtenSize, type PodLayout } from './sizing.js';

/** The requests that a workload needs, in bytes. */
export interface Proposal {
  /** For a whole pod. */
  readonly request: bigint;
  readonly containers: Sizes;
  /** What was added to the charged use. */
  readonly headroomPerMille: number;
  /** For a DaemonSet: whether each node that it runs on was found to have this much unrequested. */
  readonly fitsEveryNode?: boolean | undefined;
}

export interface ProposalSettings {
  readonly headroomPerMille: number;
  /** Undefined where the nodes are not known. */
  readonly cap: NodeCap | undefined;
}

/** A few runs say little about the next one, so they get twice their peak at first, and then half as much again. */
export function headroomAfter(runs: number, headroomPerMille: number): number {
  return Math.max(headroomPerMille, runs < FIRST_RUNS ? 1000 : runs < ENOUGH_RUNS ? 500 : 0);
}

/** A workload's pods can have different containers, as Ray heads and workers do. This is the total for one layout. */
export function podRequest(containers: Sizes, layout: Pick<PodLayout, 'containers'> | undefined): bigint {
  const running = layout?.containers.filter(({ role }) => role !== 'init') ?? [];
  return levelFor({ containers: running }, containers) || totalOf(containers);
}

/** If they pass the cap, all shrink in proportion, in whole mebibytes. One that is left with nothing is dropped. */
function shrunk(requests: Sizes, total: bigint, cap: bigint): Sizes {
  const shares = Array.from(requests, ([name, bytes]) => {
    const share = atMost(bytes, (bytes * cap) / total, cap);
    return [name, share - (share % MEBIBYTE)] as const;
  });
  return new Map(shares.filter(([, bytes]) => bytes > 0n));
}

/** The one sizing of requests. `layout` is that of the workload's newest pod. The note says why it is capped or absent. */
export function proposeRequests(
  { charged, runs }: Pick<Bucket, 'charged' | 'runs'>,
  layout: Pick<PodLayout, 'containers'> | undefined,
  { cap, ...settings }: ProposalSettings,
): { proposal?: Proposal; note?: string } {
  if (charged.size === 0) return {};
  const headroomPerMille = headroomAfter(runs, settings.headroomPerMille);
  const needs = new Map(Array.from(charged, ([name, bytes]) => [name, sizeFor(bytes, headroomPerMille)]));
  const needed = podRequest(needs, layout);
  const containers = cap === undefined ? needs : shrunk(needs, needed, cap.bytes);
  if (containers.size === 0) {
    return { note: 'No proposal: a node that it ran on has no allocatable ephemeral-storage to request.' };
  }
  const proposal = { request: podRequest(containers, layout), containers, headroomPerMille };
  if (cap === undefined || needed <= cap.bytes) return { proposal };
  const limit = `${writtenSize(proposal.request)}, half the allocatable disk of ${cap.node}`;
  return { proposal, note: `It needs ${writtenSize(needed)}, but the proposal is capped at ${limit}.` };
}

/**
 * A stored proposal as it stands today, for each container. It rests on all buckets, so it must shrink as they expire,
 * even if no monitor is left to rewrite it. `headroomPerMille` is for a record that has no proposal.
 */
export function standingRequests(charged: Sizes, stored: Proposal | undefined, headroomPerMille: number): Sizes {
  const requests = Array.from(charged, ([name, bytes]) => {
    const needed = sizeFor(bytes, stored?.headroomPerMille ?? headroomPerMille);
    return [name, stored === undefined ? needed : atMost(needed, stored.containers.get(name) ?? 0n)] as const;
  });
  return new Map(requests.filter(([, bytes]) => bytes > 0n));
}
