import type { PodFootprint } from '../../kube/footprint.js';
import { valueAt, type JsonObject } from '../../kube/json.js';
import { NANO } from '../../kube/quantity.js';
import type { DiskQuota } from '../../kube/quota.js';
import { DISK, readable } from '../../kube/resources.js';
import { quote } from '../../text/escape.js';
import { readableBytes } from '../../text/sizes.js';

/** What a patch does to the pods of one workload. */
export interface QuotaDemand {
  readonly before: PodFootprint;
  readonly after: PodFootprint;
  readonly running: number;
  /** The workload, if it could be read. */
  readonly object: JsonObject | undefined;
}

/** A rolling update that may take no pod down must start each new pod beside an old one. */
function mustSurge({ object, running }: QuotaDemand): boolean {
  const allowed = valueAt(object, ['spec', 'strategy', 'rollingUpdate', 'maxUnavailable']);
  return running > 0 && (typeof allowed === 'string' ? Number.parseFloat(allowed) * running < 100 : allowed === 0);
}

/** The disk that a namespace's ResourceQuotas have left, which one script's patches share. */
export class QuotaRoom {
  /** What the patches so far add, by quota and resource. */
  private readonly promised = new Map<string, bigint>();

  constructor(private readonly quotas: readonly DiskQuota[]) {}

  /** Takes the room that the patched pods need, or else says which quota would refuse them. */
  reserve(demand: QuotaDemand): string | undefined {
    const running = BigInt(demand.running);
    const growth = new Map<string, bigint>();
    for (const { name, key, side, hard, used } of this.quotas) {
      const [before = 0n, after = 0n] = [demand.before, demand.after].map(
        (each) => each.total(side, DISK).value?.units,
      );
      if (after <= before) continue;
      const entry = `${name} ${key}`;
      const added = (this.promised.get(entry) ?? 0n) + (running === 0n ? after : running * (after - before));
      // A quota that its controller has yet to count holds at least these pods.
      const needed = (used?.units ?? running * before) + added + (mustSurge(demand) ? before : 0n);
      if (needed > hard.units) {
        return `ResourceQuota ${quote(name)} allows ${readable(hard)} of ${key}, and the namespace would need ${readableBytes(needed * NANO)}; raise the quota first`;
      }
      growth.set(entry, added);
    }
    for (const [entry, added] of growth) this.promised.set(entry, added);
    return undefined;
  }
}
