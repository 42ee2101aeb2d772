import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { readOwnersOf } from '../../cluster/controllers.js';
import { eachPodAndEviction, readEvictedEvents } from '../../cluster/evicted-pods.js';
import { fetchSummary } from '../../cluster/kubelets.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NODES, PODS } from '../../cluster/resources.js';
import { Inventory } from '../../inventory/inventory.js';
import type { WatchedPod } from '../../inventory/watched-pod.js';
import { DEFAULT_THRESHOLDS } from '../../kube/disk-signals.js';
import { uidOf } from '../../kube/identity.js';
import { OCCUPYING_PODS } from '../../kube/node.js';
import type { Snapshot } from '../../snapshot/snapshot.js';
import { groupBy } from '../../text/group.js';
import type { SampleTime } from '../../usage/buckets.js';
import { hasStopped, SampledOwners } from './sampled-owners.js';

export interface SamplingOptions {
  readonly durationMs: number;
  readonly intervalMs: number;
  readonly headroomPerMille: number;
  /** Ends the sampling early, with what there is. */
  readonly stop: AbortSignal;
}

/** How much data a recommendation rests on. */
export interface Coverage {
  readonly rounds: number;
  /** From the start of the first round to the start of the last. */
  readonly spanMs: number;
  /** Pods that had neither a sample in the last round nor a history. */
  readonly unmeasuredPods: number;
  readonly droppedWorkloads: number;
  readonly interrupted: boolean;
}

// Fewer than the reader allows, so that kubelets that hang cannot hold up the reads that follow a Ctrl-C.
const NODES_AT_ONCE = 6;
// A timer cannot wait longer.
const MAX_SLEEP_MS = 2 ** 31 - 1;
const PLACED_PODS = 'spec.nodeName!=';

/** Runs the monitor's Inventory in memory, and feeds it from lists where the monitor has watches. */
export class UsageSampler {
  readonly inventory: Inventory;
  readonly owners = new SampledOwners();
  /** False if the nodes could not be listed. */
  hasNodes = false;
  private now = Date.now();
  private rounds = 0;
  private spanMs = 0;
  private hasSample = false;

  constructor(
    private readonly reader: ClusterReader,
    private readonly snapshot: Snapshot,
    private readonly options: SamplingOptions,
  ) {
    this.inventory = new Inventory({
      sampleTime: () => this.sampleTime,
      policy: () => snapshot.policy,
      manualRuns: snapshot.namespaces.manualRuns,
      storedRecord: (namespace, key) => snapshot.histories.get(namespace, key),
      onPod: (pod, object) => this.owners.addPod(pod, object),
    });
  }

  get sampleTime(): SampleTime {
    return { now: this.now, windowMs: this.snapshot.policy.usage.windowMs, intervalMs: this.options.intervalMs };
  }

  get coverage(): Coverage {
    const { rounds, spanMs, owners } = this;
    const unmeasuredPods = owners.all.reduce((total, owner) => total + owner.unmeasured, 0);
    return { rounds, spanMs, unmeasuredPods, droppedWorkloads: owners.dropped, interrupted: this.stopped() };
  }

  /** One round at the start, one at the end, and one for each interval between. A slow round delays the next. */
  async sample(): Promise<void> {
    const { durationMs, intervalMs, stop } = this.options;
    this.hasNodes = await this.reader.each(NODES, { effect: undefined }, (node) => this.inventory.putNode(node));
    const start = performance.now();
    let due = 0;
    while (!this.stopped()) {
      const elapsed = performance.now() - start;
      if (elapsed < due) {
        await sleep(Math.min(due - elapsed, MAX_SLEEP_MS), undefined, { signal: stop }).catch(() => undefined);
        continue;
      }
      this.now = Date.now();
      await this.unlessStopped(this.round(this.rounds === 0 ? 0 : elapsed));
      this.inventory.settle(this.options.headroomPerMille);
      this.owners.settle(this.inventory);
      // What fails at the start, such as a missing permission, is not worth a long wait.
      if (elapsed >= durationMs || (due === 0 && this.hasFailed())) return;
      due = Math.min(elapsed + intervalMs, durationMs);
    }
  }

  /** The pods outside the scope take room on the nodes too. The monitor has counted them, if it knows every workload. */
  async fitBesideOtherPods(): Promise<void> {
    const { inventory, owners, reader, snapshot } = this;
    const isWhole = snapshot.scope.namespace === undefined && snapshot.scope.podLabels === undefined;
    const isFitted = [...inventory.allWorkloads()].every(({ past }) => past !== undefined);
    if (isWhole || isFitted || !this.hasNodes || this.stopped()) return;
    owners.close();
    await reader.each(PODS, { fieldSelector: OCCUPYING_PODS, effect: undefined }, (pod) => inventory.putPod(pod));
    inventory.settle(this.options.headroomPerMille);
  }

  private hasFailed(): boolean {
    const isForbidden = this.reader.gaps.some(({ permission }) => permission?.resource === 'nodes/proxy');
    return this.rounds === 0 || (isForbidden && !this.hasSample);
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

  private async listPods(): Promise<boolean> {
    const { namespace, podLabels } = this.snapshot.scope;
    const events = await readEvictedEvents(this.reader, namespace);
    // An evicted pod shows what it needed. One that has succeeded was evicted only if an Event says so.
    const fieldSelector = events.size > 0 ? PLACED_PODS : `${PLACED_PODS},status.phase!=Succeeded`;
    const query = { namespace, labelSelector: podLabels, fieldSelector, effect: 'samples of them are missing' };
    const listed = new Set<string>();
    const isWhole = await eachPodAndEviction(this.reader, events, query, (pod, _, hasSpec) => {
      listed.add(uidOf(pod));
      if (hasSpec && !this.stopped()) this.inventory.putPod(pod);
    });
    // A list that failed says nothing about which pods have gone.
    if (isWhole && !this.stopped()) this.inventory.keepOnlyPods(listed);
    return isWhole;
  }

  /** A history that the monitor keeps up to date needs no sample, unless the user asks to watch for a while. */
  private needsSample({ workload }: WatchedPod): boolean {
    return this.options.durationMs > 0 || hasStopped(workload.past?.lastSample ?? 0, this.sampleTime);
  }

  private async round(elapsedMs: number): Promise<void> {
    const { reader, inventory, owners, snapshot } = this;
    const hasPods = await this.listPods();
    owners.trace(await readOwnersOf(reader, owners.untraced, snapshot.policy.catalog, snapshot.scope.namespace));
    if (!hasPods || this.stopped()) return;

    const round = this.rounds + 1;
    const countRound = (): void => {
      this.rounds = round;
      this.spanMs = elapsedMs;
    };
    // Users of the monitor need no access to kubelets, so a pod that it has yet to record is only counted.
    const isOptional = this.options.durationMs === 0 && !snapshot.histories.isEmpty;
    const effect = isOptional ? undefined : 'samples of the pods there are missing';
    const wanted = [...inventory.pods.values()].filter((pod) => this.needsSample(pod));
    await pLimit(NODES_AT_ONCE).map(
      groupBy(wanted, ({ node }) => node),
      async ([node, pods]) => {
        const summary = this.stopped() ? undefined : await fetchSummary(reader, node, effect);
        if (summary === undefined || this.stopped()) return;
        inventory.addSummary(node, { summary, thresholds: DEFAULT_THRESHOLDS }, pods);
        // A round that is cut short counts only if it brought something.
        if (!pods.some(({ isFresh }) => isFresh)) return;
        this.hasSample = true;
        countRound();
      },
    );
    if (this.stopped()) return;
    owners.countReadings();
    countRound();
  }
}
