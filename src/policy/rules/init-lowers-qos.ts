import { containerPath, describe, isLongRunning } from '../../kube/pod.js';
import { isGuaranteed } from '../../kube/qos.js';
import { defineRule } from '../rule.js';
import { cpuMemoryResources } from './cpu-memory-resources.js';

export const initLowersQos = defineRule({
  name: 'init-lowers-qos',
  defaultSetting: 'warning',
  summary: 'The pod would have the Guaranteed QoS class but for a plain init container.',
  why:
    'Init containers count toward the QoS class for the whole life of the pod. A Burstable pod gets no exclusive CPUs ' +
    'and is more likely to be OOM-killed. Without a memory limit on each container, its tmpfs volumes are not capped either.',
  remedy: 'Give the init container CPU and memory limits, with equal requests or none.',
  supersededBy: [cpuMemoryResources],

  check({ footprint: { pod } }) {
    const { containers, podLevel } = pod;
    if (podLevel !== undefined || containers.every(isLongRunning) || !containers.some(isLongRunning)) return [];
    if (containers.some((container) => isLongRunning(container) && !isGuaranteed(container))) return [];
    return containers
      .filter((container) => !isGuaranteed(container))
      .map((container) => ({
        subject: container,
        field: [...containerPath(pod, container), 'resources'],
        message: `${describe(container)} makes a Guaranteed pod Burstable`,
        fix: 'give it equal CPU and memory requests and limits',
        restsOn: [container, ...container.requests.values(), ...container.limits.values()],
      }));
  },
});
