import { resourcePath } from '../../kube/pod.js';
import { CORE_RESOURCES, readable, readablePair } from '../../kube/resources.js';
import { describe, violationsOf, type Rule } from '../rule.js';

export const initDominatesLimit: Rule = {
  name: 'init-dominates-limit',
  defaultSetting: 'warning',
  summary: "A plain init container sets the pod's enforced ephemeral-storage, memory or CPU limit.",
  why:
    "A pod's limit is the larger of its long-running containers' sum and its largest init stage, and it holds for the " +
    "pod's whole life. So the pod is evicted at another figure than its containers suggest. If only an init container has " +
    'a disk limit, that limit caps the app too.',
  remedy:
    "Lower the init container's limit to the long-running total, or raise theirs to say what the pod really gets. " +
    'Where it is the only disk limit, remove it or give the other containers one.',
  supersededBy: ['implausible-size'],

  check({ footprint }) {
    return violationsOf(CORE_RESOURCES, (resource) => {
      const { dominant, longRunning, overhead } = footprint.total('limits', resource);
      const limit = dominant && footprint.enforcedLimit(resource);
      const own = dominant?.limits.get(resource);
      if (dominant === undefined || limit === undefined || own === undefined) return undefined;

      const request = dominant.requests.get(resource);
      const common = {
        subject: dominant,
        resource,
        field: resourcePath(footprint.pod, dominant, 'limits', resource),
        // A request that equals the limit was most likely copied from it.
        blames: request?.quantity.equals(own.quantity) === true ? [request] : [],
        restsOn: footprint.limitsOn(resource),
      };
      if (longRunning === undefined || longRunning.isZero) {
        const cap = readable(limit, resource);
        const message = `${describe(dominant)} caps the otherwise unlimited pod at ${cap} of ${resource}, for its whole life`;
        return {
          ...common,
          message,
          fix: 'remove that limit, or give the long-running containers limits of their own',
        };
      }
      const without = overhead === undefined ? longRunning : longRunning.plus(overhead);
      const [from, to] = readablePair(without, limit, resource);
      const tie = own.quantity.minus(limit.minus(without));
      const lower = tie.isZero ? '' : `lower its limit to ${readable(tie, resource)}, or `;
      return {
        ...common,
        message: `${describe(dominant)} raises the pod's ${resource} limit from ${from} to ${to}`,
        fix: `${lower}raise the long-running containers' limits to match`,
      };
    });
  },
};
