import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Connection } from '../cluster/connection.js';
import { KubeletClient, type KubeletAccess } from '../cluster/kubelet-client.js';
import { UsageObjects } from '../cluster/usage-objects.js';
import type { JsonObject } from '../kube/json.js';
import type { Policy } from '../policy/policy.js';
import type { ClusterClock } from '../service/clock.js';
import type { SampleTime } from '../usage/buckets.js';
import type { EvictedPod } from '../usage/evicted-pod.js';
import type { WriteSettings } from './changes.js';
import { EventPoster } from './event-poster.js';
import { passedJobEvent } from './eviction-events.js';
import { EvictionCounts } from './eviction-counts.js';
import { IncidentWriter } from './incident-writer.js';
import { Incidents } from './incidents.js';
import { Inventory } from '../inventory/inventory.js';
import { MonitorMetrics } from './metrics.js';
import { PoolSizes } from './pool-sizes.js';
import { pressureWarnings } from './pressure-warnings.js';
import { Sampler, type KubeletReading } from './sampler.js';
import { StatusReporter } from './status-report.js';
import { unschedulableWarning } from './unschedulable.js';
import { UsageWriter } from './usage-writer.js';
import { leakWarning, limitWarning } from './warnings.js';
import type { WatchedNode } from '../inventory/watched-node.js';
import type { WatchedPod } from '../inventory/watched-pod.js';
import { Watches } from './watches.js';
import type { WatchedWorkload } from '../inventory/watched-workload.js';

export interface MonitorOptions {
  readonly connection: Connection;
  readonly access: KubeletAccess;
  /** Where it writes its report for `status`, if anywhere. */
  readonly namespace: string | undefined;
  readonly clock: ClusterClock;
  readonly intervalMs: number;
  readonly mostObjectsPerNamespace: number;
  readonly podMetrics: boolean;
  readonly log: Logger;
  policy(): Policy;
}

// As in metrics-server. A busy kubelet can take seconds.
const KUBELET_TIMEOUT_MS = 10_000;
/** How long the last writes may take when the monitor is stopped. */
const LAST_WRITES_MS = 5000;

/** The loop: read every kubelet, warn the pods that are at risk, and store what was learned. */
export class Monitor {
  readonly metrics: MonitorMetrics;
  readonly watches: Watches;
  private readonly inventory: Inventory;
  private readonly kubelets: KubeletClient;
  private readonly sampler: Sampler;
  private readonly events: EventPoster;
  private readonly writer: UsageWriter;
  private readonly reporter: StatusReporter;
  private readonly evictions = new EvictionCounts();
  private readonly incidentWriter: IncidentWriter;
  private readonly incidents = new Incidents(() => this.incidentWriter.ongoing);

  constructor(private readonly options: MonitorOptions) {
    const { connection, log } = options;
    const inventory = (this.inventory = new Inventory({
      sampleTime: () => this.sampleTime(),
      policy: () => options.policy(),
      onEviction: (pod, eviction, object) => this.takeEviction(pod, eviction, object),
      onPod: (pod, object) => this.incidents.addPod(pod, object),
    }));
    this.incidentWriter = new IncidentWriter(connection, () => this.sampleTime(), log);
    const poolSizes = new PoolSizes(
      inventory,
      () => this.incidentWriter.all,
      () => options.clock.now(),
    );
    const stores = { incidents: this.incidentWriter, volumes: this.incidents.volumes };
    const watches = (this.watches = new Watches(connection, inventory, stores, log));
    this.kubelets = new KubeletClient(connection, options.access, KUBELET_TIMEOUT_MS);
    this.sampler = new Sampler(this.kubelets, (node, reading) => this.takeIn(node, reading), log);
    this.events = new EventPoster(connection, (reason, result) => this.metrics.posted(reason, result), log);
    this.writer = new UsageWriter({
      objects: new UsageObjects(connection),
      inventory,
      mostPerNamespace: options.mostObjectsPerNamespace,
      log,
      sampleTime: () => this.sampleTime(),
      settingsFor: (workload) => (watches.knowsObjectsAndQuotas ? this.settingsFor(workload) : undefined),
      onResult: (result) => this.metrics.wrote(result),
    });
    this.reporter = new StatusReporter({
      ...options,
      inventory,
      poolSizes,
      sampler: this.sampler,
      writer: this.writer,
    });
    this.metrics = new MonitorMetrics({
      inventory,
      sampler: this.sampler,
      evictions: this.evictions,
      reporter: this.reporter,
      withPods: options.podMetrics,
      caches: () => watches.caches,
      refused: () => this.writer.refused,
    });
  }

  /** Runs until `stop` is aborted. `onListed` is called once the first lists are in. */
  async run(stop: AbortSignal, onListed: () => void): Promise<void> {
    const { intervalMs } = this.options;
    const grouping = (): string => this.options.policy().usage.groupByLabels.join();
    let groupedBy = grouping();
    const stopped = new Promise((resolve) => stop.addEventListener('abort', resolve));
    await this.watches.start(stop);
    onListed();
    const rounds = async (): Promise<void> => {
      while (!stop.aborted) {
        if (groupedBy !== grouping()) this.watches.relistPods();
        groupedBy = grouping();
        const startedAt = performance.now();
        await this.sampler.round([...this.inventory.nodes.values()], intervalMs);
        void this.store();
        this.warnUnschedulable();
        void this.reporter.report(this.options.clock.now(), this.options.policy().usage.headroomPerMille);
        const took = performance.now() - startedAt;
        this.metrics.roundEnded(took);
        await sleep(Math.max(0, intervalMs - took), undefined, { signal: stop }).catch(() => undefined);
      }
    };
    if (!stop.aborted) await Promise.race([rounds(), stopped]);
    // The eviction of a pod that is already deleted is known only here.
    await Promise.race([this.store(), sleep(LAST_WRITES_MS, undefined, { ref: false })]);
  }

  private sampleTime(): SampleTime {
    const { clock, intervalMs } = this.options;
    return { now: clock.now(), windowMs: this.options.policy().usage.windowMs, intervalMs };
  }

  private get headroomPerMille(): number {
    return this.options.policy().usage.headroomPerMille;
  }

  private settingsFor({ namespace }: WatchedWorkload): WriteSettings {
    return { headroomPerMille: this.headroomPerMille, quota: this.watches.quotaIn(namespace) };
  }

  private proposalFor({ workload }: WatchedPod): bigint | undefined {
    return workload.propose(this.headroomPerMille)?.proposal?.request;
  }

  private warnUnschedulable(): void {
    const now = this.options.clock.now();
    for (const pod of this.inventory.unschedulable) {
      void this.events.post(unschedulableWarning(pod, this.inventory, now), now);
    }
  }

  private takeEviction(pod: WatchedPod, eviction: EvictedPod, object: JsonObject): void {
    const sampleTime = this.sampleTime();
    this.evictions.add(pod.workload, eviction, sampleTime.now);
    this.incidents.addEviction(pod, eviction, sampleTime);
    const warning = passedJobEvent(pod, eviction, object);
    if (warning !== undefined) void this.events.post(warning, sampleTime.now);
  }

  private store(): Promise<unknown> {
    const sampleTime = this.sampleTime();
    const incidents = this.incidents.settle(sampleTime);
    this.inventory.settle();
    this.evictions.forgetOld(sampleTime.now);
    return Promise.all([this.writer.write(), this.incidentWriter.write(incidents)]);
  }

  private takeIn(node: WatchedNode, reading: KubeletReading): void {
    const pods = this.inventory.podsOn(node.name);
    if (reading === undefined || this.inventory.nodes.get(node.name) !== node) {
      node.markUnmeasured();
      for (const pod of pods) pod.markUnmeasured();
      return;
    }
    const { summary, thresholds } = reading;
    const sampleTime = this.sampleTime();
    const { now } = sampleTime;
    this.inventory.addSummary(node.name, reading);
    for (const pod of pods) {
      const stats = pod.statsIn(summary);
      if (stats === undefined) {
        pod.markUnmeasured();
        continue;
      }
      const standings = pod.sample(stats, summary.layout, sampleTime, thresholds.enforcesLimits);
      const warning = limitWarning(pod, standings, now, this.headroomPerMille) ?? leakWarning(pod);
      if (warning !== undefined) void this.events.post(warning, now);
    }
    this.incidents.addReading(node, reading, pods, sampleTime);
    for (const warning of pressureWarnings({ node, pods, summary, thresholds }, now, (pod) => this.proposalFor(pod))) {
      void this.events.post(warning, now);
    }
  }
}
