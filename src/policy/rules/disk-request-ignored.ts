import { isDiskRequestIgnored } from '../../kube/eviction-order.js';
import { isCritical } from '../../kube/pod.js';
import { DISK, readable } from '../../kube/resources.js';
import { defineRule } from '../rule.js';
import { implausibleSize } from './implausible-size.js';

export const diskRequestIgnored = defineRule({
  name: 'disk-request-ignored',
  defaultSetting: 'warning',
  summary: 'The pod sets `spec.resources`, so the kubelet ignores its ephemeral-storage request under disk pressure.',
  why:
    'From Kubernetes 1.34, the kubelet ranks a pod with pod-level resources as if it had requested no disk. The ' +
    'scheduler still reserves the request, but the pod is among the first to be evicted.',
  remedy: 'Set CPU and memory on the containers instead of in `spec.resources`, or give the pod a higher priority.',
  allowsDefaults: true,
  supersededBy: [implausibleSize],

  check({ footprint, version }) {
    const { pod } = footprint;
    if (pod.podLevel === undefined || !isDiskRequestIgnored(pod, version) || isCritical(pod)) return [];
    const request = footprint.total('requests', DISK).value;
    if (request?.isZero !== false) return [];
    return [
      {
        resource: DISK,
        field: [...pod.path, 'resources'],
        message: `spec.resources makes the kubelet ignore the ${readable(request)} disk request when it picks pods to evict`,
        fix: 'set CPU and memory on the containers instead',
        restsOn: pod.containers.map(({ requests }) => requests.get(DISK)),
      },
    ];
  },
});
