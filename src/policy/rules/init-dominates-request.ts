import { isLongRunning, resourcePath } from '../../kube/pod.js';
import { CORE_RESOURCES, readable, readablePair } from '../../kube/resources.js';
import { describe, violationsOf, type Rule } from '../rule.js';

export const initDominatesRequest: Rule = {
  name: 'init-dominates-request',
  defaultSetting: 'warning',
  summary: "A plain init container lifts the pod's request above a non-zero long-running total.",
  why: "The scheduler and quotas charge the larger figure for the pod's whole life, long after the init container has ended.",
  remedy: "Lower the init container's request to the long-running total. It may still use more, up to its limit.",
  supersededBy: ['implausible-size', 'init-dominates-limit'],

  check({ footprint }) {
    const { pod } = footprint;
    return violationsOf(CORE_RESOURCES, (resource) => {
      const { dominant, value, longRunning, overhead } = footprint.total('requests', resource);
      const own = dominant?.requests.get(resource);
      if (own === undefined || value === undefined || longRunning === undefined || longRunning.isZero) return undefined;

      const without = overhead === undefined ? longRunning : longRunning.plus(overhead);
      const [from, to] = readablePair(without, value, resource);
      const tie = own.quantity.minus(value.minus(without));
      return {
        subject: dominant,
        resource,
        field: resourcePath(pod, dominant, 'requests', resource),
        message: `${describe(dominant)} raises the pod's ${resource} request from ${from} to ${to}`,
        fix: `lower its request to ${readable(tie, resource)}, or the difference stays reserved after it ends`,
        restsOn: [own, ...pod.containers.filter(isLongRunning).map(({ requests }) => requests.get(resource))],
      };
    });
  },
};
