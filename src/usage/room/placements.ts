import { identityOf } from '../../kube/identity.js';
import { asObject } from '../../kube/json.js';
import type { Node } from '../../kube/node.js';
import { readPod } from '../../kube/read-pod.js';
import { candidateOf, type Candidate } from '../../kube/scheduling/candidate.js';
import { matchesAffinity } from '../../kube/scheduling/node-affinity.js';
import { missingLabels, untolerated } from '../../kube/scheduling/obstacles.js';
import { memoize } from '../../text/memoize.js';
import type { PodShape } from '../pod-shape.js';
import { DNS_LABEL, field, list, object, optional, signedInteger, text, type Static } from '../stored-values.js';

const MAX_PLACEMENT_LENGTH = 2000;
const MAX_INIT_CONTAINERS = 16;

/** It is stored because a CronJob has no pod to look at between its runs. */
export const SCHEDULING = object({
  placement: field(text(MAX_PLACEMENT_LENGTH), {
    fallback: '{}',
    description: 'Its nodeSelector, node affinity and tolerations, as JSON.',
  }),
  priority: optional(signedInteger(), { description: 'Its priority, if it can preempt.' }),
  initContainers: optional(list(DNS_LABEL, MAX_INIT_CONTAINERS), { description: 'The names of its init containers.' }),
});

export type Scheduling = Static<typeof SCHEDULING>;

export function schedulingOf({ placement, priority, canPreempt, containers }: PodShape): Scheduling {
  const names = containers.filter(({ role }) => role === 'init').map(({ name }) => name);
  return {
    placement,
    priority: canPreempt ? priority : undefined,
    initContainers: names.length > 0 ? names : undefined,
  };
}

const isTemporaryTaint = ({ key }: { readonly key: string }): boolean => key.startsWith('node.kubernetes.io/');

/** False while a node is cordoned, not ready or under pressure. */
export const isSchedulable = ({ cordoned, taints }: Node): boolean => !cordoned && !taints.some(isTemporaryTaint);

/** A cordon, disk pressure and Kubernetes' own taints are temporary, so they do not rule a node out. */
export function mayRunOn(pod: Candidate, node: Node): boolean {
  return (
    missingLabels(pod, node).length === 0 &&
    matchesAffinity(node, pod.affinity) &&
    ['NoSchedule', 'NoExecute'].every((effect) => untolerated(pod, node, effect).every(isTemporaryTaint))
  );
}

function parsePlacement(placement: string): unknown {
  try {
    return JSON.parse(placement);
  } catch {
    // A stored one may have been cut short.
    return undefined;
  }
}

/** A pod with this `PodShape.placement`. */
export const candidateWith = memoize((placement: string): Candidate => {
  const pod = { kind: 'Pod', spec: asObject(parsePlacement(placement)) ?? {} };
  return candidateOf(pod, identityOf(pod), readPod(pod.spec, ['spec']));
});
