import type { PendingPod } from '../inventory/pending-pod.js';
import { DISK } from '../kube/resources.js';
import { MAX_LEARNED_ANNOTATION } from '../policy/pod-use.js';
import { stopLearningCommand } from '../report/commands.js';
import { durationText } from '../text/duration.js';
import { printable, quote } from '../text/escape.js';
import { shellCommand } from '../text/shell.js';
import { roundedBytes } from '../text/sizes.js';
import { usageObjectName } from '../usage/format.js';
import { writtenSize } from '../usage/sizing.js';
import type { Warning } from './event-poster.js';
import type { Inventory } from '../inventory/inventory.js';

const deletion = (namespace: string, ...objects: string[]): string =>
  shellCommand(['kubectl', 'delete', ...objects, '-n', namespace]);

function undoFor({ target: { namespace, name }, key }: PendingPod): string {
  const stop = stopLearningCommand(key, namespace);
  if (stop === undefined) {
    const forget = deletion(namespace, `ephemeralusage/${usageObjectName(key)}`, `pod/${name}`);
    return `cap it with the pod annotation ${MAX_LEARNED_ANNOTATION}, or forget its history and drop this pod: ${forget}`;
  }
  // A StatefulSet does not replace a pod that has never become Ready.
  return `turn learning off for it: ${stop}${key.startsWith('StatefulSet/') ? ` && ${deletion(namespace, `pod/${name}`)}` : ''}`;
}

function remedyFor(pod: PendingPod, inventory: Inventory): string {
  const { target, shape, daemonNode } = pod;
  if (daemonNode === undefined) return `Add a node with more disk, or ${undoFor(pod)}`;
  const proposal = inventory.workloadOfPending(pod)?.propose(inventory.headroomPerMille)?.proposal?.request ?? 0n;
  return proposal < shape.request
    ? `The proposal now fits that node, so have the pod recreated: ${deletion(target.namespace, `pod/${target.name}`)}`
    : `Wait for a batch pod there to end, or ${undoFor(pod)}`;
}

export function unschedulableWarning(pod: PendingPod, inventory: Inventory, now: number): Warning {
  const { target, key, shape, daemonNode } = pod;
  const history = inventory.workloadOfPending(pod)?.summary;
  const lack = daemonNode === undefined ? 'No node has room' : `Node ${quote(daemonNode)} has no room`;
  const evidence =
    history?.peaks.pod === undefined
      ? `It was learned from ${printable(key)}.`
      : `It was learned from ${printable(key)}, which used up to ${roundedBytes(history.peaks.pod)} in the last ${durationText(now - history.firstSample)}.`;
  const message = `${lack} for this pod's ${DISK} request of ${writtenSize(shape.request)}. ${evidence} ${remedyFor(pod, inventory)}`;
  return { target, reason: 'LearnedRequestUnschedulable', level: 3, message };
}
