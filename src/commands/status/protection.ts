import { rankedRequest } from '../../kube/eviction-order.js';
import { staticPodUid, type Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { isCritical, isLongRunning } from '../../kube/pod.js';
import { DISK } from '../../kube/resources.js';
import type { ClusterState } from '../../policy/cluster-state.js';
import { requestSourceOf, type RequestSource } from '../../policy/defaults/request-source.js';
import { successorOf } from '../../policy/defaults/successor.js';
import type { EvaluatedPod } from '../../policy/findings.js';
import { evaluateObject, versionIn, type EvaluationContext } from '../../policy/pipeline.js';
import type { PodUse } from '../../policy/pod-use.js';
import type { Policy } from '../../policy/policy.js';
import { compareText } from '../../text/group.js';
import { totalOf } from '../../usage/peaks.js';

export type ExposureCause =
  | 'ranked-lower'
  | 'excluded'
  | 'defaults-off'
  | 'started-earlier'
  | 'learning-off'
  | 'max-learned'
  | 'quota'
  | 'limit'
  | 'written'
  | 'held-back';

/** The running pods of one workload that request less than it has used. */
export interface ExposedWorkload {
  readonly namespace: string;
  readonly workload: string;
  readonly cause: ExposureCause;
  readonly pods: number;
  /** Of the pod that falls furthest short. The request is the one that the kubelet ranks it by. */
  readonly request: bigint;
  readonly peak: bigint;
}

export interface Protection {
  /** Running pods, apart from the static and system-critical ones, which the kubelet never evicts. */
  pods: number;
  covered: number;
  unmeasured: number;
  readonly sources: Record<RequestSource, number>;
  /** Over all running pods. */
  requestedBytes: bigint;
  peakBytes: bigint;
  /** The furthest short comes first. */
  readonly exposed: readonly ExposedWorkload[];
}

interface ProtectionContext {
  readonly policy: Policy;
  readonly cluster: ClusterState;
  readonly ownNamespace: string;
  readonly now: number;
}

const requestOf = ({ footprint }: EvaluatedPod): bigint => footprint.total('requests', DISK).value?.units ?? 0n;
const shortfall = ({ peak, request }: ExposedWorkload): bigint => peak - request;

/** Why defaults would not give the next pod enough either, in a namespace that has them. */
function obstacleTo(next: EvaluatedPod, use: PodUse, { policy, namespace }: EvaluationContext): ExposureCause {
  const { enabled, raiseWritten } = policy.in(namespace.name, namespace.labels).defaults.learned;
  const running = next.footprint.pod.containers.filter(isLongRunning);
  const wanted = totalOf(use.proposed);
  if (!enabled) return 'learning-off';
  if (use.maxLearned !== undefined && (use.maxLearned.bytes ?? 0n) < use.total) return 'max-learned';
  if (namespace.quotas?.some(({ side }) => side === 'requests') === true) return 'quota';
  if ((next.footprint.enforcedLimit(DISK)?.units ?? use.total) < use.total) return 'limit';
  const isWritten = running.some(({ requests }) => requests.get(DISK)?.origin !== 'defaults');
  return !raiseWritten && isWritten && wanted >= use.total ? 'written' : 'held-back';
}

/** Takes the running pods one by one, through the pipeline that the webhook runs. */
export class ProtectionTally {
  private readonly exposed = new Map<string, ExposedWorkload>();
  private readonly totals: Omit<Protection, 'exposed'> = {
    ...{ pods: 0, covered: 0, unmeasured: 0, requestedBytes: 0n, peakBytes: 0n },
    sources: { raised: 0, learned: 0, flat: 0, written: 0, none: 0 },
  };

  constructor(private readonly context: ProtectionContext) {}

  add(object: JsonObject, identity: Identity): void {
    const { policy, cluster, now } = this.context;
    const { totals } = this;
    const namespace = cluster.in(identity.namespace ?? '');
    const context: EvaluationContext = { policy, namespace, now, stage: 'admitted' };
    const [running] = evaluateObject(object, context, identity).pods;
    if (running === undefined) return;
    const { footprint, use } = running;
    totals.requestedBytes += requestOf(running);
    totals.peakBytes += use?.total ?? 0n;
    if (isCritical(footprint.pod) || staticPodUid(object) !== undefined) return;

    totals.pods++;
    totals.sources[requestSourceOf(object, requestOf(running))]++;
    const request = rankedRequest(footprint.pod, versionIn(context));
    if (use === undefined) totals.unmeasured++;
    else if (use.total <= request) totals.covered++;
    else {
      const cause = use.total <= requestOf(running) ? 'ranked-lower' : this.causeOf(object, identity, use, context);
      this.expose({
        namespace: namespace.name,
        workload: running.workload(),
        cause,
        pods: 1,
        request,
        peak: use.total,
      });
    }
  }

  result(): Protection {
    const exposed = [...this.exposed.values()].sort(
      (first, second) => Number(shortfall(second) - shortfall(first)) || compareText(first.workload, second.workload),
    );
    return { ...this.totals, exposed };
  }

  private causeOf(object: JsonObject, identity: Identity, use: PodUse, context: EvaluationContext): ExposureCause {
    const { policy, namespace } = context;
    if (namespace.name === this.context.ownNamespace || policy.excludes(namespace.name)) return 'excluded';
    if (!policy.addsDefaultsFor(namespace.labels)) return 'defaults-off';
    const [next] = evaluateObject(successorOf(object), { ...context, stage: 'decoded' }, identity).pods;
    return next === undefined || use.total <= requestOf(next) ? 'started-earlier' : obstacleTo(next, use, context);
  }

  private expose(exposure: ExposedWorkload): void {
    const key = `${exposure.namespace} ${exposure.workload} ${exposure.cause}`;
    const known = this.exposed.get(key);
    const worst = known !== undefined && shortfall(known) >= shortfall(exposure) ? known : exposure;
    this.exposed.set(key, { ...worst, pods: (known?.pods ?? 0) + 1 });
  }
}
