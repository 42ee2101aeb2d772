import { MIRROR_ANNOTATION } from '../../kube/identity.js';
import { asList, asString, valueAt } from '../../kube/json.js';
import { ClusterState, type NamespaceState } from '../../policy/cluster-state.js';
import type { Policy } from '../../policy/policy.js';
import type { AdmissionRequest } from './review.js';

/** Both may throw, which answers 500 and leaves the outcome to the failure policy. */
interface ClusterView {
  in(namespace: string): NamespaceState | Promise<NamespaceState>;
  /** Call it before counting on LimitRanges and RuntimeClasses. */
  requireRead(): void;
}

const EMPTY_CLUSTER = new ClusterState();

/** Without a cluster, every namespace is unlabelled and empty. */
export const NO_CLUSTER: ClusterView = { in: (name) => EMPTY_CLUSTER.in(name), requireRead: () => undefined };

export interface AdmissionContext {
  readonly policy: Policy;
  readonly cluster: ClusterView;
  /** Where the webhook itself runs. Judging its own pods could keep it from coming back. */
  readonly ownNamespace: string | undefined;
}

export function isExcluded(namespace: string, { policy, ownNamespace }: AdmissionContext): boolean {
  return namespace === ownNamespace || policy.excludes(namespace);
}

/** Anyone can write the annotation, so it counts only from a node. */
function isMirrorPod({ object, userInfo }: AdmissionRequest): boolean {
  return (
    asString(userInfo?.username)?.startsWith('system:node:') === true &&
    asList(userInfo?.groups).includes('system:nodes') &&
    valueAt(object, ['metadata', 'annotations', MIRROR_ANNOTATION]) !== undefined
  );
}

/** A pod's resources and volumes cannot change later, so refusing or patching an UPDATE could only trap the pod. */
export function isNewPodOfOurs(request: AdmissionRequest, context: AdmissionContext): boolean {
  if (request.operation !== 'CREATE' || request.isSubresource) return false;
  return !isExcluded(request.namespace, context) && !isMirrorPod(request);
}
