import { asList, asString, valueAt } from '../../../kube/json.js';
import { conditionInMessage } from '../../../kube/eviction-message.js';
import { DISK_PRESSURE_TAINT, tolerates } from '../../../kube/tolerations.js';
import { footprintOf, type ClusterPod } from '../../../snapshot/pod.js';
import { durationText } from '../../../text/duration.js';
import { printable, quote, truncate } from '../../../text/escape.js';
import type { EvictedPod } from '../../../usage/evicted-pod.js';
import { newestOf, podOf, type EvictionReport } from '../eviction-report.js';
import { isNode } from '../target.js';
import { NO_RECORDS, ourCommand } from '../words.js';
import type { Diagnosis } from './diagnosis.js';
import { pressureDiagnosis } from './disk-pressure.js';
import { limitDiagnosis } from './limit.js';

const MAX_MESSAGE_LENGTH = 300;

const kubeletSaid = ({ message = '' }: EvictedPod): string =>
  `The kubelet said: ${printable(truncate(message, MAX_MESSAGE_LENGTH))}`;

const notDisk = (evicted: EvictedPod): Diagnosis => ({
  kind: 'not-disk',
  cause: `It was not for lack of disk. ${kubeletSaid(evicted)}`,
  fix: undefined,
});

function toleratesPressure(pod: ClusterPod): boolean {
  // Kubernetes gives that toleration to every pod of a DaemonSet.
  if (pod.controller?.kind === 'DaemonSet') return false;
  return footprintOf(pod).pod.tolerations.some((toleration) => tolerates(toleration, DISK_PRESSURE_TAINT));
}

function refusalDiagnosis({ snapshot }: EvictionReport, refused: EvictedPod): Diagnosis {
  if (conditionInMessage(refused.message ?? '')?.includes('DiskPressure') !== true) return notDisk(refused);
  const cause = 'The node was under disk pressure, and then takes only critical pods.';
  const pod = podOf(snapshot, refused);
  if (pod !== undefined && toleratesPressure(pod)) {
    const fix = `Remove its toleration of ${DISK_PRESSURE_TAINT.key}, or give a blanket toleration a key.`;
    return { kind: 'refused', cause: `${cause} The pod tolerates the taint, so it is sent there all the same.`, fix };
  }
  return {
    kind: 'refused',
    cause: `${cause} Nothing is wrong with this pod.`,
    fix: 'Make room on the node. The kubelet takes pods again five minutes after it has some.',
    next: refused.node && ourCommand(snapshot, 'why', `node/${refused.node}`),
  };
}

/** Files in a Memory emptyDir count as memory, and people often take the OOM kill for an eviction. */
function tmpfsDiagnosis(pod: ClusterPod): Diagnosis | undefined {
  const { containers, emptyDirs } = footprintOf(pod).pod;
  for (const status of asList(valueAt(pod.object, ['status', 'containerStatuses']))) {
    const reasons = ['state', 'lastState'].map((state) => valueAt(status, [state, 'terminated', 'reason']));
    const container = containers.find(({ name }) => name === asString(valueAt(status, ['name'])));
    const volume = emptyDirs.find(({ name, medium }) => medium === 'memory' && container?.mounts.includes(name));
    if (container === undefined || volume === undefined || !reasons.includes('OOMKilled')) continue;
    return {
      kind: 'not-disk',
      cause: `Container ${quote(container.name)} was OOMKilled. What it writes to the Memory emptyDir ${quote(volume.name)} counts toward its memory limit.`,
      fix: 'If that is what filled its memory, raise the memory limit or move the volume to disk.',
    };
  }
  return undefined;
}

function noEviction({ snapshot, target, pods, isComplete }: EvictionReport): Diagnosis {
  if (!isComplete) return { kind: 'unknown', cause: 'Not all that could show one was read.', fix: undefined };
  const hasRecords = !snapshot.histories.isEmpty;
  const records = `the monitor's records of the last ${durationText(snapshot.policy.usage.windowMs)}`;
  if (isNode(target)) {
    const cause = hasRecords
      ? `Neither its pods nor ${records} show any.`
      : 'None of its pods shows any. The monitor has no records here, and a deleted pod is known only from its Event, which is no evidence about a node.';
    return { kind: 'none', cause, fix: undefined, next: ourCommand(snapshot, 'nodes', target.name) };
  }
  const cause = hasRecords
    ? `Neither the pods, their Events nor ${records} show one.`
    : `Neither the pods nor their Events show one. ${NO_RECORDS}`;
  const newest = newestOf(pods);
  return (newest && tmpfsDiagnosis(newest)) ?? { kind: 'none', cause, fix: undefined };
}

/** Whether a node is, or was, short of disk, where none of its pods was evicted. */
export const showsPressure = ({ incident, disk }: EvictionReport): boolean =>
  incident !== undefined || (disk !== undefined && disk.account.worst.free < disk.account.threshold);

export function diagnose(report: EvictionReport): Diagnosis {
  const { explained } = report;
  if (explained === undefined) return showsPressure(report) ? pressureDiagnosis(report) : noEviction(report);
  switch (explained.cause) {
    case 'node-pressure':
      return pressureDiagnosis(report);
    case 'refused':
      return refusalDiagnosis(report, explained);
    case 'other':
      return explained.shortage === undefined
        ? { kind: 'unknown', cause: kubeletSaid(explained), fix: undefined }
        : notDisk(explained);
    default:
      return limitDiagnosis(report, explained, { scope: explained.cause, name: explained.name });
  }
}
