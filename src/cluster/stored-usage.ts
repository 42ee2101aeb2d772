import { valueAt, type JsonObject } from '../kube/json.js';
import { usageKey, workloadOfPod } from '../kube/workload-name.js';
import type { ClusterState } from '../policy/cluster-state.js';
import type { Policy } from '../policy/policy.js';
import { mergeBuckets } from '../usage/buckets.js';
import { EPHEMERAL_USAGES, type UsageRecord } from '../usage/format.js';
import { readUsageObject } from '../usage/read.js';
import type { ClusterReader, ListOptions } from './reader.js';

/** Visits each EphemeralUsage. A cluster without the monitor has no such kind, and that is no gap. */
export async function eachStoredUsage(
  reader: ClusterReader,
  options: ListOptions,
  visit: (object: JsonObject) => void,
): Promise<void> {
  if ((await reader.served(EPHEMERAL_USAGES)) === undefined) return;
  await reader.each(EPHEMERAL_USAGES, options, visit);
}

export const historyKey = (namespace: string | undefined, key: string): string => `${namespace ?? ''}/${key}`;

/** What a pod's use is recorded under. */
export const podUsageKey = (pod: JsonObject, policy: Policy, now: number): string =>
  usageKey(workloadOfPod(pod, now), valueAt(pod, ['metadata', 'labels']), policy.usage.groupByLabels);

/**
 * The monitor's records in one namespace or all, by `historyKey`, without what has left the policy's window. A `state`
 * gets the objects too, for learned requests.
 */
export async function readHistories(
  reader: ClusterReader,
  namespace: string | undefined,
  policy: Policy,
  state?: ClusterState,
): Promise<Map<string, UsageRecord>> {
  const records = new Map<string, UsageRecord>();
  const now = Date.now();
  await eachStoredUsage(reader, { namespace, effect: "the monitor's history is not used" }, (object) => {
    state?.usage.put(object);
    const record = readUsageObject(object, now);
    const buckets = mergeBuckets(record?.buckets ?? [], now, policy.usage.windowMs);
    if (record && buckets.length > 0)
      records.set(historyKey(record.namespace, record.workload), { ...record, buckets });
  });
  return records;
}
