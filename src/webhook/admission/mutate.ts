import { isPod } from '../../kube/workloads.js';
import type { NamespaceState } from '../../policy/cluster-state.js';
import { evaluateObject, patchOf } from '../../policy/pipeline.js';
import { andThen, type Eventual } from './and-then.js';
import { isNewPodOfOurs, requireCaches, type AdmissionContext } from './context.js';
import { ALLOWED, patched, SKIPPED, type Decision } from './decision.js';
import { isOversize } from './oversize.js';
import type { AdmissionRequest } from './review.js';

function addDefaults(request: AdmissionRequest, context: AdmissionContext, namespace: NamespaceState): Decision {
  const { object, identity } = request;
  const { policy, now } = context;
  if (!policy.addsDefaultsFor(namespace.labels) || isOversize(request, policy)) return SKIPPED;

  requireCaches(context);
  const patch = patchOf(object, evaluateObject(object, { policy, namespace, stage: 'decoded', now }, identity));
  return patch.length === 0 ? ALLOWED : patched(patch);
}

/** Adds defaults to new pods. It never denies, and never touches a workload, whose owner would see the drift. */
export function mutate(request: AdmissionRequest, context: AdmissionContext): Eventual<Decision> {
  if (!isPod(request.identity) || !isNewPodOfOurs(request, context)) return SKIPPED;
  return andThen(context.cluster.in(request.namespace), (namespace) => addDefaults(request, context, namespace));
}
