import type { JsonObject } from '../kube/json.js';
import { mergeBuckets } from '../policy/usage/buckets.js';
import { EPHEMERAL_USAGES, type UsageRecord } from '../policy/usage/format.js';
import { readUsageObject } from '../policy/usage/read.js';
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

/** The records that hold anything within the window, without their expired buckets. */
export async function readStoredUsage(
  reader: ClusterReader,
  { windowMs, now, ...options }: ListOptions & { readonly windowMs: number; readonly now: number },
): Promise<UsageRecord[]> {
  const records: UsageRecord[] = [];
  await eachStoredUsage(reader, options, (object) => {
    const record = readUsageObject(object, now);
    const buckets = mergeBuckets(record?.buckets ?? [], now, windowMs);
    if (record !== undefined && buckets.length > 0) records.push({ ...record, buckets });
  });
  return records;
}
