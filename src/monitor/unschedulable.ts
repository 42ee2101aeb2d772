import { PodFootprint } from '../kube/footprint.js';
import { creationTimeOf, identityOf, uidOf } from '../kube/identity.js';
import { asList, asObject, asString, isObject, valueAt, type JsonObject } from '../kube/json.js';
import { readPod } from '../kube/read-pod.js';
import { DISK } from '../kube/resources.js';
import { requestSourceOf } from '../policy/defaults/request-source.js';
import { MAX_LEARNED_ANNOTATION } from '../policy/pod-use.js';
import { stopLearningCommand } from '../report/commands.js';
import { printable } from '../text/escape.js';
import { shellCommand } from '../text/shell.js';
import { roundedBytes } from '../text/sizes.js';
import { spanText } from '../text/span.js';
import { usageObjectName } from '../usage/format.js';
import { writtenSize } from '../usage/sizing.js';
import type { Warning, WarningTarget } from './event-poster.js';
import type { Inventory } from './inventory.js';

/** A pod that has a learned request, and that the scheduler finds no disk for. */
export interface UnschedulablePod {
  readonly target: WarningTarget & { readonly namespace: string };
  /** What its use is recorded under. */
  readonly key: string;
  readonly request: bigint;
}

function lacksDisk(pod: JsonObject): boolean {
  return asList(valueAt(pod, ['status', 'conditions']))
    .filter(isObject)
    .some(
      ({ type, status, message }) =>
        type === 'PodScheduled' && status === 'False' && asString(message)?.includes(`Insufficient ${DISK}`),
    );
}

/** Undefined for any other pod. */
export function readUnschedulablePod(object: JsonObject, keyOf: () => string): UnschedulablePod | undefined {
  if (!lacksDisk(object) || valueAt(object, ['metadata', 'deletionTimestamp']) !== undefined) return undefined;
  const footprint = new PodFootprint(readPod(asObject(object.spec) ?? {}, ['spec']));
  const request = footprint.total('requests', DISK).value?.units ?? 0n;
  const source = requestSourceOf(object, request);
  if (source !== 'learned' && source !== 'raised') return undefined;
  const { namespace = '', name } = identityOf(object);
  return {
    target: { kind: 'Pod', namespace, name, uid: uidOf(object), created: creationTimeOf(object) },
    key: keyOf(),
    request,
  };
}

function undoFor({ target: { namespace, name }, key }: UnschedulablePod): string {
  const deletion = (...objects: string[]): string => shellCommand(['kubectl', 'delete', ...objects, '-n', namespace]);
  const stop = stopLearningCommand(key, namespace);
  if (stop === undefined) {
    const forget = deletion(`ephemeralusage/${usageObjectName(key)}`, `pod/${name}`);
    return `cap it with the pod annotation ${MAX_LEARNED_ANNOTATION}, or forget its history and drop this pod: ${forget}`;
  }
  // A StatefulSet does not replace a pod that has never become Ready.
  return `turn learning off for it: ${stop}${key.startsWith('StatefulSet/') ? ` && ${deletion(`pod/${name}`)}` : ''}`;
}

export function unschedulableWarning(pod: UnschedulablePod, inventory: Inventory, now: number): Warning {
  const { target, key, request } = pod;
  const history = inventory.workloads.get(target.namespace)?.get(usageObjectName(key))?.summary;
  const evidence =
    history?.peaks.pod === undefined
      ? `It was learned from ${printable(key)}.`
      : `It was learned from ${printable(key)}, which used up to ${roundedBytes(history.peaks.pod)} in the last ${spanText(now - history.firstSample)}.`;
  const message = `No node has room for this pod's ${DISK} request of ${writtenSize(request)}. ${evidence} Add a node with more disk, or ${undoFor(pod)}`;
  return { target, reason: 'LearnedRequestUnschedulable', level: 3, message };
}
