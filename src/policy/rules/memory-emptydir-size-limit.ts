import { exact } from '../../kube/resources.js';
import { defineRule } from '../rule.js';
import { SMALLEST_PLAUSIBLE_LIMIT } from '../settings.js';
import { unsizedEmptyDirs } from './unsized-emptydirs.js';

export const memoryEmptyDirSizeLimit = defineRule({
  name: 'memory-emptydir-size-limit',
  defaultSetting: 'error',
  summary: 'A Memory emptyDir has no sizeLimit, or one of 0.',
  why:
    "Files in a tmpfs count as memory. With no sizeLimit the volume is as large as the pod's memory limit, or as the node " +
    'where the pod has none, so a runaway writer ends in an OOM kill and not in a "no space left" error.',
  remedy:
    'Set `emptyDir.sizeLimit` to what the volume has to hold, and leave room for the process in the memory limit.',

  check({ footprint }) {
    return unsizedEmptyDirs(footprint.pod, 'memory', (volume) => {
      const bound = footprint.memoryBound(volume);
      return bound === undefined || SMALLEST_PLAUSIBLE_LIMIT.exceeds(bound)
        ? 'set emptyDir.sizeLimit to the most it must hold'
        : `set emptyDir.sizeLimit, at most the ${exact(bound)} memory limit`;
    });
  },
});
