import { isBeingDeleted } from '../kube/activity.js';
import { creationTimeOf, identityOf, uidOf } from '../kube/identity.js';
import { asList, asString, isObject, valueAt, type JsonObject } from '../kube/json.js';
import { DISK } from '../kube/resources.js';
import { daemonNodeOf } from '../kube/scheduling/daemon-node.js';
import { DISK_PRESSURE_TAINT } from '../kube/tolerations.js';
import { DEFAULT_VERSION } from '../kube/version.js';
import { requestSourceOf } from '../policy/defaults/request-source.js';
import { podShape, type PodShape } from '../usage/pod-shape.js';
import type { PodReference } from './watched-pod.js';

/** A pod that the scheduler cannot place, because nodes lack the disk that it requests or are under disk pressure. */
export interface PendingPod {
  readonly target: PodReference;
  /** What its use is recorded under. */
  readonly key: string;
  readonly shape: PodShape;
  /** Whether it is a learned request that no node has room for. */
  readonly isHeldByLearning: boolean;
  /** For a DaemonSet's pod, the only node that will do. */
  readonly daemonNode: string | undefined;
}

/** Undefined for any other pod, and for one of the chart's reserve. */
export function readPendingPod(object: JsonObject, keyOf: () => string): PendingPod | undefined {
  const scheduled = asList(valueAt(object, ['status', 'conditions']))
    .filter(isObject)
    .find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const message = asString(scheduled?.message) ?? '';
  const lacksDisk = message.includes(`Insufficient ${DISK}`);
  if (isBeingDeleted(object) || !(lacksDisk || message.includes(DISK_PRESSURE_TAINT.key))) return undefined;
  const shape = podShape(object, DEFAULT_VERSION, undefined);
  if (shape.isReserve) return undefined;
  const { namespace = '', name, controller } = identityOf(object);
  const source = requestSourceOf(object, shape.request);
  return {
    target: { kind: 'Pod', namespace, name, uid: uidOf(object), created: creationTimeOf(object) },
    key: keyOf(),
    shape,
    isHeldByLearning: lacksDisk && (source === 'learned' || source === 'raised'),
    daemonNode: controller?.kind === 'DaemonSet' ? daemonNodeOf(object) : undefined,
  };
}
