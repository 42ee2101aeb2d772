import { describe, emptyDirPath, resourcePath } from '../../kube/pod.js';
import type { Quantity } from '../../kube/quantity.js';
import { DISK, exact, MEMORY, type Side } from '../../kube/resources.js';
import { defineRule, violationsOf, type RuleInput, type Violation } from '../rule.js';

function excess(value: Quantity | undefined, maximum: Quantity | undefined): [string, string] | undefined {
  if (value === undefined || maximum === undefined || !value.exceeds(maximum)) return undefined;
  return [exact(value), exact(maximum)];
}

/** One violation for the request and the limit, since both are about the same subject and resource. */
function checkPod({ footprint, settings: { maximum } }: RuleInput): Violation[] {
  const sides: [Side, string, Quantity | undefined][] = [
    ['limits', 'limit', maximum.podDiskLimit],
    ['requests', 'request', maximum.podDiskRequest],
  ];
  const faults = sides.flatMap(([side, noun, most]) => {
    const [value, allowed] = excess(most && footprint.total(side, DISK).value, most) ?? [];
    return value === undefined || allowed === undefined ? [] : [{ side, noun, value, allowed }];
  });
  const side = faults[0]?.side;
  if (side === undefined) return [];
  const { containers } = footprint.pod;
  const setter = footprint.total(side, DISK).dominant ?? containers.findLast((container) => container[side].has(DISK));
  const values = faults.map(({ noun, value, allowed }) => `${noun} of ${value} is above the maximum of ${allowed}`);
  return [
    {
      resource: DISK,
      field: setter === undefined ? footprint.pod.path : resourcePath(footprint.pod, setter, side, DISK),
      message: `the pod's ephemeral-storage ${values.join(', and its ')}`,
      fix: `lower the containers' ${faults.map(({ noun }) => `${noun}s`).join(' and ')}, or use a volume claim`,
      restsOn: containers.map((container) => container[side].get(DISK)),
    },
  ];
}

function checkContainers({ footprint: { pod }, settings: { maximum } }: RuleInput): Violation[] {
  return violationsOf(pod.containers, (container) => {
    const over = excess(container.limits.get(DISK)?.quantity, maximum.containerDiskLimit);
    if (over === undefined) return undefined;
    return {
      subject: container,
      resource: DISK,
      field: resourcePath(pod, container, 'limits', DISK),
      message: `${describe(container)} has a disk limit of ${over[0]}, above the maximum of ${over[1]}`,
      fix: `lower it to ${over[1]}, or use a volume claim`,
      restsOn: [container.limits.get(DISK)],
    };
  });
}

function checkEmptyDirs({ footprint: { pod }, settings: { maximum } }: RuleInput): Violation[] {
  return violationsOf(pod.emptyDirs, (volume) => {
    if (volume.medium !== 'disk' && volume.medium !== 'memory') return undefined;
    const over = excess(
      volume.sizeLimit?.quantity,
      volume.medium === 'disk' ? maximum.diskEmptyDir : maximum.memoryEmptyDir,
    );
    if (over === undefined) return undefined;
    return {
      subject: volume,
      resource: volume.medium === 'disk' ? DISK : MEMORY,
      field: emptyDirPath(pod, volume, 'sizeLimit'),
      message: `${describe(volume)} has a sizeLimit of ${over[0]}, above the maximum of ${over[1]}`,
      fix: `lower it to ${over[1]}, or use a volume claim`,
    };
  });
}

export const maximumSize = defineRule({
  name: 'maximum-size',
  defaultSetting: 'error',
  summary: "A value is above one of the policy's `maximum` values. Silent while none is set.",
  why: 'Node disks and memory are shared. A LimitRange can cap containers, but not emptyDirs.',
  remedy:
    'Lower the value, or move the data to a PersistentVolumeClaim or a generic ephemeral volume, which are not counted.',

  check(input) {
    if (Object.keys(input.settings.maximum).length === 0) return [];
    return [...checkPod(input), ...checkContainers(input), ...checkEmptyDirs(input)];
  },
});
