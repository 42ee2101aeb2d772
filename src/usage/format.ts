import type { JsonObject } from '../kube/json.js';
import { Quantity } from '../kube/quantity.js';
import { printable, truncate } from '../text/escape.js';
import { roundedBytes } from '../text/sizes.js';
import { overall, type Bucket } from './buckets.js';
import { writtenSize } from './sizing.js';

export const EPHEMERAL_USAGES = {
  group: 'usage.ephemeral-guard',
  version: 'v1alpha1',
  kind: 'EphemeralUsage',
  resource: 'ephemeralusages',
} as const;

export const USAGE_API_VERSION = `${EPHEMERAL_USAGES.group}/${EPHEMERAL_USAGES.version}`;

/** The requests that the monitor proposes, in bytes. */
export interface Proposal {
  /** For a whole pod. */
  readonly request: bigint;
  readonly containers: ReadonlyMap<string, bigint>;
  readonly headroomPerMille: number;
}

/** What one EphemeralUsage holds. */
export interface UsageRecord {
  readonly namespace: string;
  /** `Deployment/web`, or `KEY=VALUE` for pods that are grouped by a label. */
  readonly workload: string;
  /** Oldest first. */
  readonly buckets: readonly Bucket[];
  /** Undefined where it is withheld, or nothing counts towards it yet. */
  readonly proposal: Proposal | undefined;
  /** The disk request of the workload's newest pod. */
  readonly request?: bigint | undefined;
  /** For people: the limit of that pod which the peaks come closest to. */
  readonly nearestLimit?: string | undefined;
  readonly leakSuspected?: boolean | undefined;
  /** For people: why the proposal is capped or withheld, and which pods it leaves out. */
  readonly notes?: readonly string[] | undefined;
}

// The longest valid one is a label's key and value.
const LONGEST_KEY = 400;
const LONGEST_READABLE_PART = 56;

/** A workload's name comes from an ownerReference, which can hold any text. */
export const storableKey = (workload: string): string => truncate(printable(workload), LONGEST_KEY);

/** `deployment-web-3f9a1c`. The hash (FNV-1a) tells apart workloads whose names differ only in what is cut or replaced. */
export function usageObjectName(workload: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < workload.length; index++) hash = Math.imul(hash ^ workload.charCodeAt(index), 0x01000193);
  const suffix = (((hash >>> 24) ^ hash) & 0xffffff).toString(16).padStart(6, '0');
  // Of a label's key, the part after the domain says enough.
  const words = workload
    .replace(/^[^=/]*\/(?=.*=)/, '')
    .toLowerCase()
    .slice(0, LONGEST_READABLE_PART);
  return [...(words.match(/[a-z\d]+/g) ?? []), suffix].join('-');
}

const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
const count = (bytes: bigint | undefined): number | undefined => (bytes === undefined ? undefined : Number(bytes));

function byName(sizes: ReadonlyMap<string, bigint>, write: (bytes: bigint) => string | number): JsonObject | undefined {
  return sizes.size === 0 ? undefined : Object.fromEntries(Array.from(sizes, ([name, bytes]) => [name, write(bytes)]));
}

function writeBucket(bucket: Bucket): JsonObject {
  const { peaks, evictions } = bucket;
  return {
    start: timestamp(bucket.start),
    firstSample: timestamp(bucket.firstSample),
    lastSample: timestamp(bucket.lastSample),
    podBytes: count(peaks.pod),
    containerBytes: byName(peaks.containers, Number),
    volumeBytes: byName(peaks.volumes, Number),
    chargedBytes: byName(bucket.charged, Number),
    smallestNodeBytes: count(bucket.smallestNode),
    ...(bucket.evictionCount > 0 && {
      evictionCount: bucket.evictionCount,
      evictions: evictions.map(({ uid, time, cause, name, limit }) => ({
        uid,
        time: timestamp(time),
        cause,
        name,
        limitBytes: count(limit),
      })),
    }),
  };
}

/** The object to store. Fields that are undefined drop out when it is serialised. */
export function writeUsageObject(record: UsageRecord): JsonObject {
  const { namespace, workload, buckets, proposal, request, notes = [] } = record;
  const all = overall(buckets);
  return {
    apiVersion: USAGE_API_VERSION,
    kind: EPHEMERAL_USAGES.kind,
    metadata: { namespace, name: usageObjectName(workload) },
    spec: { workload },
    status: {
      peak: all?.peaks.pod === undefined ? undefined : roundedBytes(all.peaks.pod),
      request: request === undefined ? undefined : Quantity.ofBytes(request).canonical(),
      nearestLimit: record.nearestLimit,
      evictions: all?.evictionCount ?? 0,
      proposal: proposal && {
        request: writtenSize(proposal.request),
        containers: byName(proposal.containers, writtenSize),
        headroomPerMille: proposal.headroomPerMille,
      },
      leakSuspected: record.leakSuspected === true ? true : undefined,
      notes: notes.length === 0 ? undefined : notes,
      buckets: buckets.map(writeBucket),
    },
  };
}
