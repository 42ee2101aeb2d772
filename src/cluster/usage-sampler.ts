import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ownerKey, type TopOwner } from '../analysis/owners.js';
import { readPlacedPod, type PlacedPod } from '../analysis/usage/placed-pod.js';
import { recommend, type Recommendation } from '../analysis/usage/recommendation.js';
import type { SizingOptions } from '../analysis/usage/sizing.js';
import { UsageHistory } from '../analysis/usage/usage-history.js';
import type { JsonObject } from '../kube/json.js';
import { OCCUPYING_PODS } from '../kube/node.js';
import { ClusterState } from '../policy/cluster-state.js';
import type { Policy } from '../policy/policy.js';
import { readOwnersOf } from './controllers.js';
import { fetchSummary } from './kubelets.js';
import type { ClusterReader } from './reader.js';
import { LIMIT_RANGES, PODS } from './resources.js';
import { Slots } from './slots.js';
import { eachWorkload } from './workloads.js';

interface SamplerOptions {
  /** Undefined for all. */
  readonly namespace: string | undefined;
  readonly selector: string | undefined;
  readonly policy: Policy;
  readonly durationMs: number;
  readonly intervalMs: number;
  /** Ends the sampling early, with what there is. */
  readonly stop: AbortSignal;
}

/** How much data a recommendation rests on. */
export interface Coverage {
  readonly rounds: number;
  /** From the start of the first round to the start of the last. */
  readonly spanMs: number;
  /** Pods that had no figures in the last round. */
  readonly unmeasuredPods: number;
  readonly droppedWorkloads: number;
  readonly interrupted: boolean;
}

// Fewer than the reader allows, so that kubelets that hang cannot hold up the reads that follow a Ctrl-C.
const NODES_AT_ONCE = 6;
// A timer cannot wait longer.
const LONGEST_SLEEP_MS = 2 ** 31 - 1;

/** Samples what the pods in one scope use, and turns that into recommendations. */
export class UsageSampler {
  private readonly history = new UsageHistory();
  private readonly slots = new Slots(NODES_AT_ONCE);
  /** By `statsUid`, for the pods of the last round. */
  private owners = new Map<string, TopOwner>();
  private rounds = 0;
  private spanMs = 0;
  private unmeasuredPods = 0;

  constructor(
    private readonly reader: ClusterReader,
    private readonly options: SamplerOptions,
  ) {}

  get coverage(): Coverage {
    const { rounds, spanMs, unmeasuredPods } = this;
    return { rounds, spanMs, unmeasuredPods, droppedWorkloads: this.history.dropped, interrupted: this.stopped() };
  }

  /** One round at the start, one at the end, and one for each interval between. A slow round delays the next. */
  async sample(): Promise<void> {
    const { durationMs, intervalMs, stop } = this.options;
    const start = performance.now();
    let due = 0;
    while (!this.stopped()) {
      const elapsed = performance.now() - start;
      if (elapsed < due) {
        await sleep(Math.min(due - elapsed, LONGEST_SLEEP_MS), undefined, { signal: stop }).catch(() => undefined);
        continue;
      }
      await this.unlessStopped(this.round(this.rounds === 0 ? 0 : elapsed));
      // What fails at the start, such as a missing permission, is not worth a long wait.
      if (elapsed >= durationMs || (due === 0 && this.hasFailed())) return;
      due = Math.min(elapsed + intervalMs, durationMs);
    }
  }

  async recommendations(sizing: SizingOptions): Promise<Recommendation[]> {
    const { namespace, policy } = this.options;
    const usages = this.history.results();
    if (usages.length === 0) return [];
    const objects = new Map(
      usages.map(({ workload }): [string, JsonObject | undefined] => [ownerKey(workload), undefined]),
    );
    const kinds = policy.catalog.kinds.filter(({ group, kind }) =>
      usages.some(({ workload }) => workload.group === group && workload.kind === kind),
    );
    const cluster = new ClusterState();
    await Promise.all([
      eachWorkload(this.reader, kinds, { namespace, effect: 'they get no patch' }, (object, identity) => {
        const key = ownerKey({ ...identity, namespace: identity.namespace ?? '', uid: '' });
        if (objects.has(key)) objects.set(key, object);
      }),
      this.reader.each(LIMIT_RANGES, { namespace, effect: 'the requests may not meet them' }, (object) =>
        cluster.limitRanges.put(object),
      ),
    ]);
    return usages.map((usage) => {
      const { limits } = cluster.in(usage.workload.namespace);
      return recommend(usage, { object: objects.get(ownerKey(usage.workload)), limits, policy }, sizing);
    });
  }

  private hasFailed(): boolean {
    const { gaps } = this.reader;
    const measuredNone = this.unmeasuredPods === this.owners.size;
    return this.rounds === 0 || (measuredNone && gaps.some(({ permission }) => permission?.resource === 'nodes/proxy'));
  }

  private stopped(): boolean {
    return this.options.stop.aborted;
  }

  /** The listener is taken off again, or a long run would gather one for every round. */
  private async unlessStopped(work: Promise<void>): Promise<void> {
    const finished = new AbortController();
    try {
      await Promise.race([work, once(this.options.stop, 'abort', { signal: finished.signal })]);
    } finally {
      finished.abort();
    }
  }

  private async round(time: number): Promise<void> {
    const { namespace, selector } = this.options;
    const pods: PlacedPod[] = [];
    const query = {
      namespace,
      labelSelector: selector,
      fieldSelector: OCCUPYING_PODS,
      effect: 'samples of them are missing',
    };
    const complete = await this.reader.each(PODS, query, (object) => pods.push(readPlacedPod(object)));
    // A list that failed says nothing about which pods have gone.
    if (!complete) return;
    await this.traceOwners(pods);
    if (this.stopped()) return;

    const byNode = new Map<string, PlacedPod[]>();
    for (const pod of pods) byNode.set(pod.node, [...(byNode.get(pod.node) ?? []), pod]);
    const round = this.rounds + 1;
    let unmeasured = pods.length;
    const measure = async (node: string, placed: readonly PlacedPod[]): Promise<void> => {
      const measured = await this.measure(node, placed, time);
      unmeasured -= measured;
      // A round that is cut short counts only if it brought something.
      if (measured > 0) [this.rounds, this.spanMs] = [round, time];
    };
    await Promise.all(Array.from(byNode, ([node, placed]) => this.slots.run(() => measure(node, placed))));
    if (this.stopped()) return;
    [this.rounds, this.spanMs, this.unmeasuredPods] = [round, time, unmeasured];
    this.history.keepOnly(new Set(this.owners.keys()));
  }

  /** Workloads are listed again only when a pod turns up that has not been seen before. */
  private async traceOwners(pods: readonly PlacedPod[]): Promise<void> {
    const { namespace, policy } = this.options;
    const fresh = pods.filter(({ statsUid }) => !this.owners.has(statsUid)).map(({ identity }) => identity);
    const owners = await readOwnersOf(this.reader, fresh, policy.catalog, namespace);
    this.owners = new Map(
      pods.map(({ statsUid, identity }) => [statsUid, this.owners.get(statsUid) ?? owners.topOf({}, identity)]),
    );
  }

  /** Returns how many of the pods the node had figures for. */
  private async measure(node: string, pods: readonly PlacedPod[], time: number): Promise<number> {
    if (this.stopped()) return 0;
    const summary = await fetchSummary(this.reader, node, 'samples of the pods there are missing');
    if (this.stopped()) return 0;
    let measured = 0;
    for (const pod of pods) {
      const [stats, owner] = [summary?.pods.get(pod.statsUid), this.owners.get(pod.statsUid)];
      // A pod that is still being set up is listed with no containers, and says nothing of what it will use.
      if (stats === undefined || stats.containers.size === 0 || owner === undefined) continue;
      this.history.record(owner, pod, stats, time);
      measured++;
    }
    return measured;
  }
}
