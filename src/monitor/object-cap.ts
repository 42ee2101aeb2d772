import type { WatchedWorkload } from './workload.js';

/** Lower is kept longer. A lasting workload never loses its object to another, and nor does a running pod to its like. */
function rankOf({ isOneOff, stored, pods }: WatchedWorkload): number {
  if (isOneOff && pods.size === 0) return 4;
  return (isOneOff ? 2 : 0) + (stored === undefined ? 1 : 0);
}

const lastSeen = ({ lastSample, stored }: WatchedWorkload): number =>
  Math.max(lastSample, stored?.latest?.lastSample ?? 0);

/** Those of one namespace's workloads that may have no object, if it may hold `most`. Finished one-off pods go first. */
export function overTheCap(workloads: readonly WatchedWorkload[], most: number): WatchedWorkload[] {
  if (workloads.length <= most) return [];
  return workloads
    .filter(({ stored, observed }) => stored !== undefined || observed.length > 0)
    .map((workload) => ({ workload, rank: rankOf(workload), seen: workload.pods.size > 0 ? 0 : lastSeen(workload) }))
    .sort((a, b) => a.rank - b.rank || b.seen - a.seen || (a.workload.key < b.workload.key ? -1 : 1))
    .slice(most)
    .map(({ workload }) => workload);
}
