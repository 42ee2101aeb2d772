import { defineRule } from '../rule.js';
import { unsizedEmptyDirs } from './unsized-emptydirs.js';

export const diskEmptyDirSizeLimit = defineRule({
  name: 'disk-emptydir-size-limit',
  defaultSetting: 'disabled',
  summary: 'A disk emptyDir has no sizeLimit, or one of 0.',
  why: "Unless the pod has a disk limit, such a volume can grow until the node's disk is full and other pods are evicted.",
  remedy: 'Set `emptyDir.sizeLimit`. The kubelet evicts the pod when the volume passes it; writes are never refused.',

  check: ({ footprint }) =>
    unsizedEmptyDirs(footprint.pod, 'disk', () => 'set emptyDir.sizeLimit to the most it must hold'),
});
