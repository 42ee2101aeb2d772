import type { Identity } from './identity.js';
import { asList, asNumber, asString, isObject, valueAt, type JsonObject } from './json.js';

const FINISHED_STATES = ['Complete', 'Completed', 'Succeeded', 'Failed'];

export const isBeingDeleted = (object: JsonObject): boolean =>
  valueAt(object, ['metadata', 'deletionTimestamp']) != null;

export const isRunning = (pod: JsonObject): boolean => valueAt(pod, ['status', 'phase']) === 'Running';

/** Job, JobSet, the Kubeflow jobs and RayJob. Other kinds use the same words for a finished rollout. */
function isFinishedJob(object: JsonObject, kind: string): boolean {
  if (!/Job(?:Set)?$/.test(kind)) return false;
  const conditions = asList(valueAt(object, ['status', 'conditions'])).filter(isObject);
  const states = conditions.filter(({ status }) => status === 'True').map(({ type }) => type);
  return [...states, valueAt(object, ['status', 'jobDeploymentStatus'])].some((state) =>
    FINISHED_STATES.includes(asString(state) ?? ''),
  );
}

/** False for a workload that is scaled to zero or suspended, since that can be undone. */
export function makesNoMorePods(object: JsonObject, { kind, controller }: Identity): boolean {
  const isRevision = controller !== undefined && (kind === 'ReplicaSet' || kind === 'ReplicationController');
  if (isRevision && valueAt(object, ['spec', 'replicas']) === 0) return true;
  return isBeingDeleted(object) || isFinishedJob(object, kind);
}

/** The label that a pod carries if it was made from the workload's current template. */
export interface Revision {
  readonly label: string;
  readonly value: string;
}

/** StatefulSets and DaemonSets own the pods of all their revisions directly. */
export function currentRevision(object: JsonObject, { group, kind }: Identity): Revision | undefined {
  if (group !== 'apps') return undefined;
  if (kind === 'DaemonSet') {
    const value = asString(valueAt(object, ['metadata', 'annotations', 'deprecated.daemonset.template.generation']));
    return value === undefined ? undefined : { label: 'pod-template-generation', value };
  }
  // Below a partition, pods come back in their old revision.
  const partition = asNumber(valueAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition'])) ?? 0;
  const value = asString(valueAt(object, ['status', 'updateRevision']));
  return value === undefined || partition > 0 ? undefined : { label: 'controller-revision-hash', value };
}

/** Whether a pod was made from its controller's current template. Undefined if its labels do not say. */
export function isUpToDate(pod: JsonObject, owner: Identity, revision: Revision | undefined): boolean | undefined {
  // A Job's template cannot change, and a Deployment makes a new ReplicaSet for each change.
  if (owner.group === 'batch' || (owner.kind === 'ReplicaSet' && owner.controller !== undefined)) return true;
  const label = revision && valueAt(pod, ['metadata', 'labels', revision.label]);
  return label === undefined ? undefined : label === revision?.value;
}
