import { describe, resourcePath, type Container, type Pod } from '../../kube/pod.js';
import { CPU, MEMORY, nonZero, type CoreResource, type Side } from '../../kube/resources.js';
import { listOf } from '../../text/words.js';
import { defineRule, violationsOf, type Violation } from '../rule.js';

function checkSides(pod: Pod, container: Container, resource: CoreResource, sides: Side[]): Violation | undefined {
  const missing = sides.filter(
    (side) => !nonZero(container[side].get(resource)) && !nonZero(pod.podLevel?.[side].get(resource)),
  );
  if (missing[0] === undefined) return undefined;
  const nouns = missing.map((side) => (side === 'limits' ? 'limit' : 'request'));
  return {
    subject: container,
    resource,
    field: resourcePath(pod, container, missing[0], resource),
    message: `${describe(container)} has no ${resource} ${listOf(nouns, 'or')}`,
    fix: `set ${listOf(missing.map((side) => `resources.${side}.${resource}`))}`,
    blames: [container],
  };
}

export const cpuMemoryResources = defineRule({
  name: 'cpu-memory-resources',
  defaultSetting: 'disabled',
  summary: 'A container has no CPU request, memory request or memory limit, and the pod does not set it either.',
  why: 'A pod has a memory limit only if every container has one. Without it, only the node bounds its memory and its tmpfs volumes.',
  remedy: 'Set the three on every container, or once in the pod-level `spec.resources`.',

  check: ({ footprint: { pod } }) => [
    ...violationsOf(pod.containers, (container) => checkSides(pod, container, CPU, ['requests'])),
    ...violationsOf(pod.containers, (container) => checkSides(pod, container, MEMORY, ['requests', 'limits'])),
  ],
});
