import { describe, isCritical, isLongRunning, resourcePath } from '../../kube/pod.js';
import { DISK, readable } from '../../kube/resources.js';
import { roundedBytes } from '../../text/sizes.js';
import { defineRule, violationsOf } from '../rule.js';
import { ephemeralStorageRequest } from './ephemeral-storage-request.js';
import { implausibleSize } from './implausible-size.js';
import { limitBelowUse } from './limit-below-use.js';

export const requestBelowUse = defineRule({
  name: 'request-below-use',
  defaultSetting: 'warning',
  summary: 'The workload has used more disk than its pods will request. It needs the monitor.',
  why: 'Under disk pressure, the kubelet first evicts the pods that use more than they requested.',
  remedy: 'Raise the request to the measured peak plus headroom. `ephemeral-guard recommend` prints a patch.',
  isMeasured: true,
  allowsDefaults: true,
  supersededBy: [implausibleSize, ephemeralStorageRequest, limitBelowUse],

  check({ footprint, use }) {
    const { pod } = footprint;
    if (use === undefined || isCritical(pod) || !use.exceeds(footprint.total('requests', DISK).value?.units ?? 0n))
      return [];
    return violationsOf(pod.containers.filter(isLongRunning), (container) => {
      const [used, request] = [use.charged.get(container.name) ?? 0n, container.requests.get(DISK)];
      if (used <= (request?.quantity.units ?? 0n)) return undefined;
      const asked = request === undefined ? 'none' : readable(request.quantity);
      return {
        subject: container,
        resource: DISK,
        field: resourcePath(pod, container, 'requests', DISK),
        message: `${describe(container)} has used ${roundedBytes(used)} of disk, but requests ${asked}`,
        fix: `set at least ${use.sizeFor(used)}`,
        restsOn: [request ?? container],
      };
    });
  },
});
