import { PodFootprint } from './footprint.js';
import { asObject, ownValue, valueAt, type JsonObject } from './json.js';
import { quantity } from './parse-quantity.js';
import type { Container } from './pod.js';
import { DISK, type Amount } from './resources.js';

// GKE Autopilot makes each container's disk request its limit too, whatever limit is written.

/** What a container with no request gets. */
export const AUTOPILOT_REQUEST = quantity('1Gi');
/** Most compute classes refuse a pod that requests more. */
export const AUTOPILOT_MAXIMUM = quantity('10Gi');
/** Served by every Autopilot cluster, and by standard GKE clusters that can run Autopilot pods. */
export const AUTOPILOT_API_GROUP = 'auto.gke.io';

const DAEMON_REQUEST = quantity('100Mi');
const COMPUTE_CLASS = 'cloud.google.com/compute-class';
// Other names are custom classes, which standard clusters have too.
const AUTOPILOT_CLASSES: readonly unknown[] = [
  ...['Balanced', 'Scale-Out', 'Performance', 'Accelerator'],
  ...['autopilot', 'autopilot-spot', 'autopilot-arm', 'autopilot-arm-spot'],
];

const isAnnotated = (metadata: unknown): boolean =>
  Object.keys(asObject(ownValue(metadata, 'annotations')) ?? {}).some((key) => key.startsWith('autopilot.gke.io/'));

/** Whether Autopilot has annotated the object or its pod template, or the pod asks for one of its compute classes. */
export const showsAutopilot = (object: JsonObject, podMetadata: unknown, spec: JsonObject): boolean =>
  isAnnotated(object.metadata) ||
  isAnnotated(podMetadata) ||
  AUTOPILOT_CLASSES.includes(valueAt(spec, ['nodeSelector', COMPUTE_CLASS]));

/** A pod that is yet to be created, with the disk requests and limits that Autopilot will give it, if it runs there. */
export function withAutopilotLimits(footprint: PodFootprint, isDaemon: boolean): PodFootprint {
  const { pod } = footprint;
  if (pod.isOnAutopilot !== true) return footprint;
  const usual: Amount = { quantity: isDaemon ? DAEMON_REQUEST : AUTOPILOT_REQUEST, origin: 'autopilot' };
  const adjusted = (container: Container): Container => {
    const written = container.requests.get(DISK);
    const request = written === undefined || written.quantity.isZero ? usual : written;
    const limit = container.limits.get(DISK);
    const isKept = limit?.quantity.equals(request.quantity) === true;
    return {
      ...container,
      requests: new Map(container.requests).set(DISK, request),
      limits: new Map(container.limits).set(DISK, isKept ? limit : { ...usual, quantity: request.quantity }),
    };
  };
  return new PodFootprint({ ...pod, containers: pod.containers.map(adjusted) });
}
