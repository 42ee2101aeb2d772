import type { Sighting } from '../../../src/commands/recommend/sampled-use.js';
import type { TopOwner } from '../../../src/kube/owners.js';
import { readPlacedPod } from '../../../src/kube/placed-pod.js';
import { readSummary } from '../../../src/kube/summary.js';
import { DEFAULT_VERSION } from '../../../src/kube/version.js';
import { podShape } from '../../../src/usage/pod-shape.js';
import { UsageRecords } from '../../../src/usage/records.js';

/** What `recommend` sees of one pod in one round. Its use is recorded under its own name unless `key` is given. */
export function sightingOf(
  workload: TopOwner,
  object: any,
  stats?: object,
  key = `Pod/${object.metadata.name}`,
): Sighting {
  const fs = { capacityBytes: 2 ** 40, availableBytes: 0 };
  const measured = stats && readSummary({ node: { fs }, pods: [stats] })!.pods.get(object.metadata.uid);
  return {
    workload,
    key,
    pod: readPlacedPod(object),
    shape: podShape(object, DEFAULT_VERSION, undefined),
    stats: measured,
  };
}

export const noRecords = () => new UsageRecords(0, 0);
