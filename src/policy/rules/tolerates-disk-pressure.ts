import { isCritical } from '../../kube/pod.js';
import { DISK_PRESSURE_TAINT, tolerates } from '../../kube/tolerations.js';
import { isDaemon } from '../../kube/workloads.js';
import { defineRule } from '../rule.js';

export const toleratesDiskPressure = defineRule({
  name: 'tolerates-disk-pressure',
  defaultSetting: 'warning',
  summary:
    'A pod tolerates the disk-pressure taint. Critical pods, DaemonSet pods and pods that name their node are left out.',
  why:
    'The scheduler sends the pod to nodes under disk pressure, whose kubelets refuse it. Its controller replaces it at ' +
    'once, so one replica can leave hundreds of Evicted pods within a minute.',
  remedy: 'Remove the toleration, or if it is a blanket `operator: Exists`, name the keys that the pod needs.',

  check({ footprint: { pod }, identity }) {
    const index = pod.tolerations.findIndex((toleration) => tolerates(toleration, DISK_PRESSURE_TAINT));
    if (index < 0 || isDaemon(identity) || isCritical(pod) || pod.isBound) return [];
    return [
      {
        field: [...pod.path, 'tolerations', index],
        message: 'the pod tolerates disk pressure, so it is sent to nodes that refuse it, over and over',
        fix: pod.tolerations[index]?.key === '' ? 'give the toleration a key' : 'remove the toleration',
      },
    ];
  },
});
