import { describe, emptyDirPath, type EmptyDir, type Pod } from '../../kube/pod.js';
import { DISK, MEMORY, nonZero } from '../../kube/resources.js';
import { violationsOf, type Violation } from '../rule.js';

/** The check that the two size-limit rules share. */
export function unsizedEmptyDirs(pod: Pod, medium: 'disk' | 'memory', fix: (volume: EmptyDir) => string): Violation[] {
  return violationsOf(pod.emptyDirs, (volume) => {
    if (volume.medium !== medium || nonZero(volume.sizeLimit) !== undefined) return undefined;
    const fault = volume.sizeLimit === undefined ? 'has no sizeLimit' : 'has a sizeLimit of 0, which means no limit';
    return {
      subject: volume,
      resource: medium === 'disk' ? DISK : MEMORY,
      field: emptyDirPath(pod, volume, 'sizeLimit'),
      message: `${describe(volume)} ${fault}`,
      fix: fix(volume),
    };
  });
}
