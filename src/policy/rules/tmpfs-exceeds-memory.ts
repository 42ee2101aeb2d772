import { describe, emptyDirPath } from '../../kube/pod.js';
import { MEMORY, readablePair } from '../../kube/resources.js';
import { defineRule, violationsOf } from '../rule.js';
import { implausibleSize } from './implausible-size.js';

export const tmpfsExceedsMemory = defineRule({
  name: 'tmpfs-exceeds-memory',
  defaultSetting: 'warning',
  summary: "A Memory emptyDir's sizeLimit is above the memory limit of the pod, or of the containers that mount it.",
  why: "Files in a tmpfs are charged to the writer's memory limit, so it is OOM-killed before the volume is full.",
  remedy: 'Raise the memory limit to cover the volume and the process, or lower the sizeLimit.',
  supersededBy: [implausibleSize],

  check({ footprint }) {
    return violationsOf(footprint.pod.emptyDirs, (volume) => {
      if (volume.medium !== 'memory' || volume.sizeLimit === undefined) return undefined;
      const bound = footprint.memoryBound(volume);
      if (bound === undefined || !volume.sizeLimit.quantity.exceeds(bound)) return undefined;
      const [size, memory] = readablePair(volume.sizeLimit.quantity, bound);
      return {
        subject: volume,
        resource: MEMORY,
        field: emptyDirPath(footprint.pod, volume, 'sizeLimit'),
        message: `${describe(volume)} has a sizeLimit of ${size}, but memory limits allow at most ${memory}`,
        fix: `raise the memory limit to more than ${size}, or lower the sizeLimit`,
        blames: [volume.sizeLimit],
        restsOn: footprint.limitsOn(MEMORY),
      };
    });
  },
});
