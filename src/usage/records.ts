import type { JsonObject } from '../kube/json.js';
import { mergeBuckets, overall } from './buckets.js';
import { NO_SIZES } from './peaks.js';
import { readUsageObject } from './read.js';
import type { UsageRecord } from './record.js';

/** One bucket stands for all those with no eviction. What the proposal was worked out from is dropped. */
function totalsOf(record: UsageRecord): UsageRecord {
  const { buckets, history } = record;
  const quiet = overall(buckets.filter(({ evictionCount }) => evictionCount === 0));
  const withEvictions = buckets.filter(({ evictionCount }) => evictionCount > 0);
  const leak = history?.leak;
  return {
    ...record,
    buckets: quiet ? [{ ...quiet, charged: NO_SIZES }, ...withEvictions] : withEvictions,
    history: leak && { leak },
    growth: undefined,
    scheduling: undefined,
  };
}

/** The monitor's records as a command holds them: whole, and without what has left the window. */
export class UsageRecords {
  private readonly byKey = new Map<string, UsageRecord>();

  constructor(
    private readonly now: number,
    private readonly windowMs: number,
    /** Keeps a fraction of the memory, for a command that holds every record of a cluster. */
    private readonly totalsOnly = false,
  ) {}

  get all(): UsageRecord[] {
    return [...this.byKey.values()];
  }

  get isEmpty(): boolean {
    return this.byKey.size === 0;
  }

  /** Takes an EphemeralUsage. */
  put(object: JsonObject): void {
    const record = readUsageObject(object, this.now);
    if (record !== undefined) this.add(record);
  }

  add(record: UsageRecord): void {
    const buckets = mergeBuckets(record.buckets, this.now, this.windowMs);
    if (buckets.length === 0) return;
    const whole = { ...record, buckets };
    this.byKey.set(`${record.namespace}/${record.workload}`, this.totalsOnly ? totalsOf(whole) : whole);
  }

  get(namespace: string, key: string): UsageRecord | undefined {
    return this.byKey.get(`${namespace}/${key}`);
  }
}
