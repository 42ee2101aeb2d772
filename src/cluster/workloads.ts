import { BUILT_IN_WORKLOADS, type WorkloadKind } from '../kube/workloads.js';
import type { ClusterReader, ListOptions, Visitor } from './reader.js';
import type { ApiResource } from './resources.js';

/** Undefined for a custom kind that the cluster does not serve. */
export async function resourceOf(reader: ClusterReader, kind: WorkloadKind): Promise<ApiResource | undefined> {
  return BUILT_IN_WORKLOADS.includes(kind) ? { ...kind, version: 'v1' } : reader.served(kind);
}

/** Visits every workload of these kinds, in no fixed order. Pass `policy.catalog.kinds` for all that we know. */
export async function eachWorkload(
  reader: ClusterReader,
  kinds: readonly WorkloadKind[],
  options: ListOptions,
  visit: Visitor,
): Promise<void> {
  await Promise.all(
    kinds.map(async (kind) => {
      const type = await resourceOf(reader, kind);
      if (type !== undefined) await reader.each(type, options, visit);
    }),
  );
}
