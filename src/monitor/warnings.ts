import type { Thresholds } from '../kube/disk-signals.js';
import { diskUse, evictionOrder } from '../kube/eviction-order.js';
import { isNear } from '../kube/eviction.js';
import { readable } from '../kube/resources.js';
import type { Summary } from '../kube/summary.js';
import { quote } from '../text/escape.js';
import { roundedBytes } from '../text/sizes.js';
import { sizeFor, writtenSize } from '../usage/sizing.js';
import type { Warning } from './event-poster.js';
import type { WatchedNode } from './watched-node.js';
import type { Standing, WatchedPod } from './watched-pod.js';

const HORIZON_MS = 10 * 60_000;
/** A node is close to disk pressure with less than this share of the disk left before the threshold. */
const CLOSE_PERCENT = 5n;
const PLACES = ['first', 'second', 'third'];

function inAbout(milliseconds: number): string {
  const minutes = Math.round(milliseconds / 60_000);
  if (minutes <= 1) return 'within about a minute';
  return minutes < 120 ? `in about ${minutes} minutes` : `in about ${Math.round(minutes / 60)} hours`;
}

function limitMessage({ check, share, forecast }: Standing, now: number, headroomPerMille: number): string {
  const { scope, name = '', limit, used, exceeded } = check;
  const subject = { pod: 'The pod', container: `Container ${quote(name)}`, emptyDir: `emptyDir ${quote(name)}` }[scope];
  const field = scope === 'emptyDir' ? 'sizeLimit' : 'ephemeral-storage limit';
  const timeLeft = forecast.timeLeft(now);
  let outlook = `No growth has been seen lately, but ${roundedBytes(limit.units - used)} more gets the pod evicted.`;
  if (exceeded) outlook = 'The pod is about to be evicted.';
  else if (timeLeft !== undefined) outlook = `At this rate the pod is evicted ${inAbout(timeLeft)}.`;
  const raised = scope === 'pod' ? "the containers' ephemeral-storage limits to a total of" : `its ${field} to`;
  const size = writtenSize(sizeFor(exceeded ? used : limit.units, headroomPerMille));
  return [
    `${subject} uses ${roundedBytes(used)} of its ${readable(limit)} ${field} (${Math.floor(share * 100)}%).`,
    outlook,
    `Write less, or raise ${raised} at least ${size}${timeLeft === undefined ? '' : ', and more if it keeps growing'}.`,
  ].join(' ');
}

/** For the fullest limit that is nearly used up, or soon will be. */
export function limitWarning(
  pod: WatchedPod,
  standings: readonly Standing[],
  now: number,
  headroomPerMille: number,
): Warning | undefined {
  const [fullest] = standings
    .filter(({ check, forecast }) => isNear(check) || forecast.isOnCourse(now, HORIZON_MS))
    .sort((first, second) => second.share - first.share);
  return (
    fullest && {
      target: pod.target,
      level: 2,
      reason: 'NearEvictionLimit',
      message: limitMessage(fullest, now, headroomPerMille),
    }
  );
}

interface NodeSample {
  readonly node: WatchedNode;
  readonly pods: Iterable<WatchedPod>;
  readonly summary: Summary;
  readonly thresholds: Thresholds;
}

function pressureOutlook({ node, thresholds }: NodeSample, now: number): string | undefined {
  const [signal] = node.signals;
  if (signal === undefined || signal.room * 100n >= signal.capacity * CLOSE_PERCENT) return undefined;
  const assumed = thresholds.source === 'defaults' ? ', the default, which is assumed' : '';
  const threshold = `${signal.name} below ${signal.thresholds[0]?.written ?? ''}${assumed}`;
  if (signal.room <= 0n) return `Node ${quote(node.name)} has reached disk pressure (${threshold}).`;
  const timeLeft = node.forecast.timeLeft(now);
  const when = timeLeft === undefined ? 'and has not been filling lately' : `and gets there ${inAbout(timeLeft)}`;
  return `Node ${quote(node.name)} is ${roundedBytes(signal.room)} from disk pressure (${threshold}), ${when}.`;
}

function pressureAdvice({ request, rankedRequest }: WatchedPod['shape'], used: bigint, needed: bigint): string {
  const [use, requested] = [roundedBytes(used), request === 0n ? 'no disk' : roundedBytes(request)];
  if (used > request) {
    return `It uses ${use} and requests ${requested}. Set its ephemeral-storage request to at least ${writtenSize(needed)}.`;
  }
  if (used > rankedRequest) {
    const cause = rankedRequest === 0n ? 'the pod sets spec.resources' : "it does not add sidecars' requests";
    const fix = rankedRequest === 0n ? 'Move those values to the containers' : 'Move the request to an app container';
    return `It uses ${use} and requests ${requested}, but this kubelet counts ${roundedBytes(rankedRequest)}, since ${cause}. ${fix}.`;
  }
  return `It uses ${use}, within its request of ${requested}. Free disk on the node, or give the pod a higher priority.`;
}

/** For the first few pods that are above their request on a node close to disk pressure, or else for the very first. */
export function pressureWarnings(
  sample: NodeSample,
  now: number,
  proposalFor: (pod: WatchedPod) => bigint | undefined,
): Warning[] {
  const { node, pods, summary } = sample;
  const outlook = pressureOutlook(sample, now);
  if (outlook === undefined) return [];
  // A pod with no statistics yet is ranked first, but only until it has started.
  const candidates = [...pods].flatMap((pod) => {
    const stats = pod.statsIn(summary);
    if (!pod.shape.evictable || stats === undefined || pod.used === undefined) return [];
    const { priority, rankedRequest, diskVolumes } = pod.shape;
    return [{ pod, used: pod.used, priority, rankedRequest, use: diskUse(stats, diskVolumes) }];
  });
  return evictionOrder(candidates, summary.layout, node.signals[0]?.filesystem ?? 'nodefs')
    .slice(0, PLACES.length)
    .filter(({ standing }, place) => place === 0 || standing === 'above-request')
    .map(({ pod, used }, place) => {
      const order = `This pod is ${PLACES[place] ?? ''} of ${candidates.length} in the eviction order.`;
      const advice = pressureAdvice(pod.shape, used, proposalFor(pod) ?? used);
      return { target: pod.target, level: 2, reason: 'FirstInEvictionOrder', message: `${outlook} ${order} ${advice}` };
    });
}
