import { Footprint } from '../../kube/footprint.js';
import type { LimitRange } from '../../kube/limit-range.js';
import { LARGEST_INT64 } from '../../kube/parse-quantity.js';
import type { EmptyDir, Pod } from '../../kube/pod.js';
import { Quantity } from '../../kube/quantity.js';
import { DISK, NO_RESOURCES, type Amount, type ResourceList } from '../../kube/resources.js';
import { findingKey, judge, type Case, type Finding } from '../findings.js';
import type { RuleName, Subject } from '../rule.js';
import { defaultRequests, type Strategy } from './disk-requests.js';
import { defaultSize } from './volume-sizes.js';

export interface JudgedPod {
  readonly footprint: Footprint;
  readonly findings: readonly Finding[];
}

interface Attempt {
  readonly diskSizes: boolean;
  /** Undefined to add no requests. */
  readonly strategy: Strategy | undefined;
}

/** A default must never bring a new finding. These are tried in turn until one brings none; nearly always the first. */
const ATTEMPTS: readonly Attempt[] = (['usual', 'match-init', 'lean-on-init', undefined] as const).flatMap(
  (strategy) => [
    { diskSizes: true, strategy },
    { diskSizes: false, strategy },
  ],
);

const isAbsurd = (amount: Amount | undefined): boolean => amount?.quantity.exceeds(LARGEST_INT64) === true;

function holdsAbsurd(list: ResourceList = NO_RESOURCES): boolean {
  for (const amount of list.values()) if (isAbsurd(amount)) return true;
  return false;
}

/** Mutators see objects before validation. One that is invalid, or beyond 64 bits, is the API server's to deal with. */
function isSound({ problems, containers, emptyDirs, podLevel, overhead }: Pod): boolean {
  if (problems.length > 0 || holdsAbsurd(overhead) || emptyDirs.some(({ sizeLimit }) => isAbsurd(sizeLimit)))
    return false;
  return ![podLevel, ...containers].some((holder) => holdsAbsurd(holder?.requests) || holdsAbsurd(holder?.limits));
}

/** An exemption skips the default that would mend the rule it names. */
function isSkipped(rule: RuleName, subject: Subject, footprint: Footprint, { policy, now }: Case): boolean {
  return policy.exemptions.some(
    (exemption) =>
      exemption.document.skipDefaults === true && now < exemption.endsAt && exemption.covers(rule, subject, footprint),
  );
}

function withSizes(footprint: Footprint, judged: Case, diskSizes: boolean): Footprint {
  const sized = (volume: EmptyDir): EmptyDir => {
    if (volume.sizeLimit !== undefined || (volume.medium === 'disk' && !diskSizes)) return volume;
    const rule = volume.medium === 'disk' ? 'disk-emptydir-size-limit' : 'memory-emptydir-size-limit';
    const size = isSkipped(rule, volume, footprint, judged) ? undefined : defaultSize(volume, footprint, judged.policy);
    return size === undefined ? volume : { ...volume, sizeLimit: { quantity: size, origin: 'defaults' } };
  };
  const { pod } = footprint;
  const emptyDirs = pod.emptyDirs.map(sized);
  return emptyDirs.some((volume, index) => volume !== pod.emptyDirs[index])
    ? footprint.withEmptyDirs(emptyDirs)
    : footprint;
}

function withRequests(
  footprint: Footprint,
  judged: Case,
  limitRanges: readonly LimitRange[],
  strategy: Strategy,
): Footprint {
  const { pod } = footprint;
  const needy = pod.containers.filter(
    (container) =>
      !container.requests.has(DISK) && !isSkipped('ephemeral-storage-request', container, footprint, judged),
  );
  if (needy.length === 0) return footprint;
  const added = defaultRequests(footprint, { settings: judged.policy, limitRanges, needy, strategy });
  const { diskRequest } = judged.policy.defaults;
  const usualBytes = diskRequest.units;
  const containers = pod.containers.map((container) => {
    const bytes = added.get(container);
    if (bytes === undefined) return container;
    const quantity = bytes === usualBytes ? diskRequest : Quantity.ofBytes(bytes);
    return { ...container, requests: new Map(container.requests).set(DISK, { quantity, origin: 'defaults' }) };
  });
  return new Footprint({ ...pod, containers });
}

/** Fills in our defaults and judges the result. What was added has the origin `defaults`. */
export function judgeWithDefaults(original: Footprint, judged: Case, limitRanges: readonly LimitRange[]): JudgedPod {
  let before: Finding[] | undefined;
  for (const { diskSizes, strategy } of isSound(original.pod) ? ATTEMPTS : []) {
    const sized = withSizes(original, judged, diskSizes);
    const footprint = strategy === undefined ? sized : withRequests(sized, judged, limitRanges, strategy);
    if (footprint === original) break;
    const findings = judge(footprint, judged);
    if (findings.length === 0) return { footprint, findings };
    const known = new Set((before ??= judge(original, judged)).map(findingKey));
    if (findings.every((finding) => known.has(findingKey(finding)))) return { footprint, findings };
  }
  return { footprint: original, findings: before ?? judge(original, judged) };
}
