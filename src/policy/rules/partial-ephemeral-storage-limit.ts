import { describe, isLongRunning, resourcePath } from '../../kube/pod.js';
import { DISK, nonZero, readable, readablePair } from '../../kube/resources.js';
import { defineRule } from '../rule.js';
import { diskLimitBelowRequest } from './disk-limit-below-request.js';
import { ephemeralStorageLimit } from './ephemeral-storage-limit.js';
import { implausibleSize } from './implausible-size.js';

export const partialEphemeralStorageLimit = defineRule({
  name: 'partial-ephemeral-storage-limit',
  defaultSetting: 'warning',
  summary: 'Some long-running containers have an ephemeral-storage limit and others have none.',
  why:
    "A container with no disk limit adds 0 to the pod's limit; it does not make the pod unlimited. A 50Mi limit on one " +
    'sidecar therefore evicts the whole pod at 50Mi, emptyDirs included.',
  remedy: 'Give every long-running container an ephemeral-storage limit, or give none of them one.',
  supersededBy: [implausibleSize, ephemeralStorageLimit, diskLimitBelowRequest],

  check({ footprint }) {
    const { pod } = footprint;
    const cap = footprint.enforcedLimit(DISK);
    if (cap === undefined || footprint.total('limits', DISK).longRunning?.isZero !== false) return [];
    const unlimited = pod.containers.filter((each) => isLongRunning(each) && !nonZero(each.limits.get(DISK)));
    const [first] = unlimited;
    if (first === undefined) return [];

    const request = footprint.total('requests', DISK).value;
    const [capText, requestText] = readablePair(cap, request ?? cap);
    const capped = request?.exceeds(cap) === true ? `${capText}, below its ${requestText} request` : readable(cap);
    const who =
      unlimited.length === 1 ? `${describe(first)} has` : `${describe(first)} and ${unlimited.length - 1} more have`;
    return [
      {
        resource: DISK,
        field: resourcePath(pod, first, 'limits', DISK),
        message: `${who} no disk limit, but other containers' limits cap the whole pod at ${capped}`,
        fix: 'set resources.limits.ephemeral-storage on all long-running containers, or on none',
        restsOn: [...unlimited, ...footprint.limitsOn(DISK)],
      },
    ];
  },
});
