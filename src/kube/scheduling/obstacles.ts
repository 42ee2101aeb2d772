import { printable, quote } from '../../text/escape.js';
import { taintText, type Node } from '../node.js';
import { tolerates, type Taint } from '../tolerations.js';
import type { Candidate } from './candidate.js';
import { matchesAffinity, meets, requirementText } from './node-affinity.js';

/** One reason why a node cannot take a pod. */
export interface Obstacle {
  readonly type: 'nodeName' | 'cordon' | 'taint' | 'nodeSelector' | 'nodeAffinity' | 'diskPressure' | 'resource';
  readonly message: string;
}

const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' };

const isTolerated = (pod: Candidate, taint: Taint): boolean => pod.tolerations.some((own) => tolerates(own, taint));

export const untolerated = (pod: Candidate, node: Node, effect: string): Taint[] =>
  node.taints.filter((taint) => taint.effect === effect && !isTolerated(pod, taint));

/** A pod that names its node skips the scheduler, and the kubelet ignores a cordon and NoSchedule. */
function taintObstacles(pod: Candidate, node: Node): Obstacle[] {
  const scheduled = pod.nodeName === undefined;
  const cordoned = scheduled && node.cordoned && !isTolerated(pod, CORDON);
  const taints = [...(scheduled ? untolerated(pod, node, 'NoSchedule') : []), ...untolerated(pod, node, 'NoExecute')];
  const obstacles = taints
    .filter(({ key }) => !cordoned || key !== CORDON.key)
    .map((taint): Obstacle => ({ type: 'taint', message: `untolerated taint ${printable(taintText(taint))}` }));
  return cordoned ? [{ type: 'cordon', message: 'cordoned' }, ...obstacles] : obstacles;
}

/** The entries of a pod's nodeSelector that a node lacks. */
export const missingLabels = ({ nodeSelector }: Candidate, { labels }: Node): Candidate['nodeSelector'] =>
  nodeSelector.filter(([key, value]) => labels.get(key) !== value);

function selectorObstacles(pod: Candidate, node: Node): Obstacle[] {
  return missingLabels(pod, node).map(([key, value]) => ({
    type: 'nodeSelector',
    message: printable(`nodeSelector needs the label ${key}=${value}`),
  }));
}

function affinityObstacles({ affinity }: Candidate, node: Node): Obstacle[] {
  if (affinity === undefined || matchesAffinity(node, affinity)) return [];
  const unmetByTerm = affinity
    .filter((term) => term.length > 0)
    .map((term) => term.filter((part) => !meets(node, part)));
  const choices = unmetByTerm.map((unmet) => unmet.map(requirementText).join(' and ')).join(', or ');
  const message = choices === '' ? 'node affinity has only empty terms' : `node affinity needs ${choices}`;
  return [{ type: 'nodeAffinity', message }];
}

/** The reasons, other than resources, why a node cannot take a pod. */
export function placementObstacles(pod: Candidate, node: Node): Obstacle[] {
  if (pod.nodeName !== undefined && pod.nodeName !== node.name) {
    return [{ type: 'nodeName', message: `nodeName is ${quote(pod.nodeName)}` }];
  }
  const obstacles = [...taintObstacles(pod, node), ...selectorObstacles(pod, node), ...affinityObstacles(pod, node)];
  if (obstacles.length > 0 || pod.critical || node.conditions.get('DiskPressure') !== 'True') return obstacles;
  return [
    { type: 'diskPressure', message: 'under disk pressure: the pod may be sent here, but the kubelet refuses it' },
  ];
}
