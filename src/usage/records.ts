import type { JsonObject } from '../kube/json.js';
import { mergeBuckets } from './buckets.js';
import { readUsageObject } from './read.js';
import type { UsageRecord } from './record.js';

/** The monitor's records as a command holds them: whole, and without what has left the window. */
export class UsageRecords {
  private readonly byKey = new Map<string, UsageRecord>();

  constructor(
    private readonly now: number,
    private readonly windowMs: number,
  ) {}

  get all(): UsageRecord[] {
    return [...this.byKey.values()];
  }

  /** Takes an EphemeralUsage. */
  put(object: JsonObject): void {
    const record = readUsageObject(object, this.now);
    const buckets = mergeBuckets(record?.buckets ?? [], this.now, this.windowMs);
    if (record && buckets.length > 0) this.byKey.set(`${record.namespace}/${record.workload}`, { ...record, buckets });
  }

  get(namespace: string, key: string): UsageRecord | undefined {
    return this.byKey.get(`${namespace}/${key}`);
  }
}
