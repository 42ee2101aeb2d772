import { asList, asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { parseQuantity } from '../kube/parse-quantity.js';
import { LARGEST_USE } from '../kube/summary.js';
import type { Eviction } from './buckets.js';
import { higher, NO_PEAKS, NO_SIZES, peakOf, type LimitSubject, type Peaks } from './peaks.js';
import type { LimitedUse } from './sizing.js';

const LIMIT_MESSAGES = [
  ['emptyDir', /^Usage of EmptyDir volume "(?<name>[^"]*)" exceeds the limit "(?<limit>[^"]*)"/],
  ['container', /^Container (?<name>\S+) exceeded its local ephemeral storage limit "(?<limit>[^"]*)"/],
  ['pod', /^Pod ephemeral local storage usage exceeds the total limit of containers (?<limit>\S+?)\.?(?:\s|$)/],
] as const;
const LOW_ON_DISK = /^The node was low on resource: \[?(?:ephemeral-storage|inodes)\b/;

/** The limit that a kubelet's eviction message names. `limit` is as the message spells it. */
export function limitInMessage(
  message: string,
): { scope: 'emptyDir' | 'container' | 'pod'; name: string | undefined; limit: string } | undefined {
  for (const [scope, pattern] of LIMIT_MESSAGES) {
    const { name, limit } = pattern.exec(message)?.groups ?? {};
    if (limit !== undefined) return { scope, name, limit };
  }
  return undefined;
}

/** A pod's status has no time of eviction, but its conditions change when its containers are stopped. */
function evictionTime(pod: JsonObject, now: number): number {
  const changes = asList(valueAt(pod, ['status', 'conditions'])).map((each) => valueAt(each, ['lastTransitionTime']));
  const times = changes.map((time) => Date.parse(asString(time) ?? '')).filter((time) => !Number.isNaN(time));
  return times.length === 0 ? now : Math.min(now, Math.max(...times));
}

/** Undefined unless the kubelet evicted the pod over disk. A pod that it refused never ran, and so tells nothing. */
export function diskEviction(pod: JsonObject, now: number): Eviction | undefined {
  const status = asObject(pod.status);
  if (status?.reason !== 'Evicted') return undefined;
  const message = asString(status.message) ?? '';
  const passed = limitInMessage(message);
  if (passed === undefined && !LOW_ON_DISK.test(message)) return undefined;
  const limit = passed && parseQuantity(passed.limit)?.units;
  return {
    uid: asString(valueAt(pod, ['metadata', 'uid'])) ?? '',
    time: evictionTime(pod, now),
    cause: passed?.scope ?? 'node-pressure',
    name: passed?.name,
    limit: limit !== undefined && limit >= 0n && limit <= LARGEST_USE ? limit : undefined,
  };
}

/** What an eviction at a limit proves that the pod used, even if no sample saw it. */
export function provenUse({ cause, name = '', limit }: Eviction, diskVolumes: readonly string[]): Peaks {
  if (limit === undefined) return NO_PEAKS;
  const named = new Map([[name, limit]]);
  return {
    pod: cause === 'emptyDir' && !diskVolumes.includes(name) ? undefined : limit,
    containers: cause === 'container' ? named : NO_SIZES,
    volumes: cause === 'emptyDir' ? named : NO_SIZES,
  };
}

export type PassedLimit = Pick<Eviction, 'cause' | 'name' | 'limit'>;

/** The peak of one limit's subject, with the highest limit at which it was evicted. Undefined if it was never measured. */
export function limitedUse(
  subject: LimitSubject,
  { peaks, evictions }: { readonly peaks: Peaks; readonly evictions: readonly PassedLimit[] },
): LimitedUse | undefined {
  const peak = peakOf(subject, peaks);
  const own = evictions.filter(({ cause, name }) => cause === subject.scope && name === subject.name);
  return peak === undefined ? undefined : { peak, cutOffAt: own.map(({ limit }) => limit).reduce(higher, undefined) };
}
