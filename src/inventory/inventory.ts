import { isBeingDeleted, isRunning } from '../kube/activity.js';
import type { Thresholds } from '../kube/disk-signals.js';
import { identityOf, uidOf } from '../kube/identity.js';
import { asString, valueAt, type JsonObject } from '../kube/json.js';
import { hasFinished } from '../kube/node.js';
import type { Summary } from '../kube/summary.js';
import { DEFAULT_VERSION } from '../kube/version.js';
import type { ClusterState } from '../policy/cluster-state.js';
import { ObjectTable } from '../policy/object-table.js';
import type { Policy } from '../policy/policy.js';
import { memoize } from '../text/memoize.js';
import type { SampleTime } from '../usage/buckets.js';
import type { EvictedPod } from '../usage/evicted-pod.js';
import { diskEviction } from '../usage/evictions.js';
import { storableKey, usageObjectName } from '../usage/format.js';
import { cronJobOfManualRun, usageKeyOfPod } from '../usage/identity.js';
import { podShape } from '../usage/pod-shape.js';
import { readUsageObject } from '../usage/read.js';
import { readingOf } from '../usage/readings.js';
import type { UsageRecord } from '../usage/record.js';
import { nodeSize, type NodeSize } from '../usage/room/node-sizes.js';
import { fitWorkloads, type AwaitedNodes } from './fit-workloads.js';
import { readPendingPod, type PendingPod } from './pending-pod.js';
import { storedUsage } from './stored-usage.js';
import { WatchedNode } from './watched-node.js';
import { WatchedPod } from './watched-pod.js';
import { WatchedWorkload } from './watched-workload.js';

type Workload = WatchedWorkload<WatchedPod>;

interface InventoryOptions {
  sampleTime(): SampleTime;
  policy(): Policy;
  /** The CronJob of each Job that was started by hand, where that is already known. */
  readonly manualRuns?: ClusterState['manualRuns'];
  /** For a caller that has read the stored histories itself, and gives none to `putUsage`. */
  storedRecord?(namespace: string, key: string): UsageRecord | undefined;
  /** For each eviction that happens while the monitor runs. */
  onEviction?(pod: WatchedPod, eviction: EvictedPod, object: JsonObject): void;
  onPod?(pod: WatchedPod, object: JsonObject): void;
}

/** The kubelet marks a pod Failed when it is deleted, too. */
const hasSucceeded = (pod: JsonObject): boolean =>
  valueAt(pod, ['status', 'phase']) !== 'Failed' || isBeingDeleted(pod);

const NO_PODS: ReadonlySet<WatchedPod> = new Set();

/** The cluster's nodes, pods and workloads, kept up to date from the objects that watches deliver. */
export class Inventory {
  readonly nodes = new Map<string, WatchedNode>();
  /** By UID: those that are bound to a node and have not finished. */
  readonly pods = new Map<string, WatchedPod>();
  /** The UIDs of evicted pods that still exist, and have been counted. */
  readonly evicted = new Set<string>();
  /** By namespace, then by the name of the object. */
  readonly workloads = new Map<string, Map<string, Workload>>();
  readonly manualRuns: ClusterState['manualRuns'];
  readonly pending = new ObjectTable(
    (pod) => readPendingPod(pod, () => this.keyOf(pod, this.options.sampleTime().now)),
    'namespace',
  );
  /** True until the first list of pods is in. What that list shows happened before the monitor started. */
  starting = true;
  private readonly podsByNode = new Map<string, Set<WatchedPod>>();

  constructor(private readonly options: InventoryOptions) {
    this.manualRuns = options.manualRuns ?? new ObjectTable(cronJobOfManualRun, 'namespace');
  }

  get headroomPerMille(): number {
    return this.options.policy().usage.headroomPerMille;
  }

  /** The pods that are Pending because no node has room for their learned request. */
  get unschedulable(): PendingPod[] {
    return [...this.pending.values()].filter(({ isHeldByLearning }) => isHeldByLearning);
  }

  podsOn(node: string): ReadonlySet<WatchedPod> {
    return this.podsByNode.get(node) ?? NO_PODS;
  }

  *allWorkloads(): Generator<Workload> {
    for (const inNamespace of this.workloads.values()) yield* inNamespace.values();
  }

  /** Undefined if no pod of its workload has been on a node, and nothing is stored. */
  workloadOfPending({ target, key }: PendingPod): Workload | undefined {
    return this.workloads.get(target.namespace)?.get(usageObjectName(key));
  }

  /** Its disk, less what the chart's reserve holds. It is 0 for a node that is gone. */
  sizeOf(name: string): NodeSize {
    const node = this.nodes.get(name);
    let reserved = 0n;
    for (const { shape } of this.podsOn(name)) if (shape.isReserve) reserved += shape.request;
    return nodeSize(node?.allocatable ?? 0n, node?.usable, reserved);
  }

  /** What the pod's use is recorded under. */
  keyOf(pod: JsonObject, now: number): string {
    const { groupByLabels } = this.options.policy().usage;
    const manualRuns = this.manualRuns.in(identityOf(pod).namespace ?? '');
    return storableKey(usageKeyOfPod(pod, { groupByLabels, manualRuns }, now));
  }

  putNode(object: JsonObject): void {
    const { name } = identityOf(object);
    const node = this.nodes.get(name) ?? new WatchedNode(name);
    node.update(object);
    this.nodes.set(name, node);
  }

  removeNode(name: string): void {
    this.nodes.delete(name);
    for (const pod of this.podsOn(name)) pod.markUnmeasured();
  }

  putPod(object: JsonObject): void {
    const sampleTime = this.options.sampleTime();
    const uid = uidOf(object);
    const eviction = diskEviction(object, sampleTime.now);
    if (eviction === undefined && hasFinished(object)) this.removePod(uid, hasSucceeded(object));
    else if (eviction === undefined) {
      const pod = this.watch(object, sampleTime.now);
      pod.isRunning = isRunning(object);
      pod.isTerminating = isBeingDeleted(object);
    } else if (!this.evicted.has(uid)) this.recordEviction(object, eviction, sampleTime);
  }

  /** A pod that is deleted while it runs counts as a success, as that is how a CI agent's run ends. */
  removePod(uid: string, hasSucceeded = true, time = this.options.sampleTime().now): void {
    this.evicted.delete(uid);
    const pod = this.pods.get(uid);
    if (pod === undefined) return;
    this.pods.delete(uid);
    const neighbours = this.podsByNode.get(pod.node);
    if (neighbours?.delete(pod) === true && neighbours.size === 0) this.podsByNode.delete(pod.node);
    pod.workload.remove(pod, time, hasSucceeded);
  }

  /** Call it after a whole list of pods, to remove those that the list did not have. */
  keepOnlyPods(uids: ReadonlySet<string>): void {
    for (const uid of [...this.pods.keys(), ...this.evicted]) if (!uids.has(uid)) this.removePod(uid);
    this.starting = false;
  }

  /** Takes in a kubelet's reply, for the node and for `pods` of those on it. */
  addSummary(
    name: string,
    { summary, thresholds }: { readonly summary: Summary; readonly thresholds: Thresholds },
    pods: Iterable<WatchedPod> = this.podsOn(name),
  ): void {
    const sampleTime = this.options.sampleTime();
    const node = this.nodes.get(name);
    const source = { allocatable: node?.allocatable, logBudget: this.options.policy().kubelet.logBudget.units };
    for (const pod of pods) {
      const stats = pod.statsIn(summary);
      const reading = stats && readingOf(stats, pod.shape, source);
      if (reading !== undefined) pod.workload.addReading(pod, reading, sampleTime);
    }
    node?.sample(summary, thresholds, this.podsOn(name), sampleTime);
  }

  /** Takes in an EphemeralUsage. A watch can lag behind the reply to a write, so only a list may go back in time. */
  putUsage(object: JsonObject, source: 'list' | 'update'): void {
    const { namespace = '', name } = identityOf(object);
    const sampleTime = this.options.sampleTime();
    const record = readUsageObject(object, sampleTime.now);
    const workload = record ? this.workloadOf(namespace, record.workload) : this.workloads.get(namespace)?.get(name);
    if (workload === undefined) return;
    const known = workload.stored;
    const stored = storedUsage(object, record);
    if (known !== undefined && known.uid !== stored.uid) workload.reset();
    if (source === 'list' || known?.uid !== stored.uid || stored.generation >= known.generation) {
      workload.load(record, sampleTime);
      workload.stored = stored;
    }
  }

  removeUsage(object: JsonObject): void {
    const { namespace = '', name } = identityOf(object);
    const workload = this.workloads.get(namespace)?.get(name);
    if (workload?.stored?.uid === uidOf(object)) workload.reset();
  }

  /** Call it after each round. It works out each workload's need, and then fits the needs to the nodes. */
  settle(headroomPerMille = this.headroomPerMille): void {
    const sampleTime = this.options.sampleTime();
    const usableOn = memoize((node: string) => this.sizeOf(node).usable || Infinity);
    for (const [namespace, inNamespace] of this.workloads) {
      for (const [name, workload] of inNamespace) {
        workload.settle(sampleTime, usableOn);
        const { pods, stored, past, observed } = workload;
        if (pods.size === 0 && (stored ?? past) === undefined && observed.length === 0) inNamespace.delete(name);
      }
      if (inNamespace.size === 0) this.workloads.delete(namespace);
    }
    const nodes = Array.from(this.nodes.values(), (node) => ({ node, size: this.sizeOf(node.name) }));
    fitWorkloads(nodes, [...this.allWorkloads()], this.awaitedNodes(), headroomPerMille);
  }

  workloadOf(namespace: string, key: string): Workload {
    const inNamespace = this.workloads.get(namespace) ?? new Map<string, Workload>();
    const name = usageObjectName(key);
    let workload = inNamespace.get(name);
    if (workload === undefined) {
      workload = new WatchedWorkload<WatchedPod>(namespace, key, name);
      workload.load(this.options.storedRecord?.(namespace, key), this.options.sampleTime());
      this.workloads.set(namespace, inNamespace.set(name, workload));
    }
    return workload;
  }

  private awaitedNodes(): AwaitedNodes {
    const awaited = new Map<WatchedWorkload, Set<string>>();
    for (const pod of this.unschedulable) {
      const workload = this.workloadOfPending(pod);
      if (workload === undefined || pod.daemonNode === undefined) continue;
      awaited.set(workload, (awaited.get(workload) ?? new Set<string>()).add(pod.daemonNode));
    }
    return awaited;
  }

  private watch(object: JsonObject, now: number): WatchedPod {
    const key = this.keyOf(object, now);
    const known = this.pods.get(uidOf(object));
    // A manual run's pods can outlast the Job that tied them to its CronJob.
    if (known?.workload.key === key || (known?.workload.key.startsWith('CronJob/') && key.startsWith('Job/')))
      return known;
    if (known !== undefined) this.removePod(known.uid);

    const workload = this.workloadOf(identityOf(object).namespace ?? '', key);
    const nodeName = asString(valueAt(object, ['spec', 'nodeName'])) ?? '';
    const node = this.nodes.get(nodeName);
    const shape = podShape(object, node?.version ?? DEFAULT_VERSION, workload.newest?.shape);
    const pod = new WatchedPod(object, node?.name ?? nodeName, workload, shape);
    workload.add(pod);
    this.options.onPod?.(pod, object);
    this.pods.set(pod.uid, pod);
    this.podsByNode.set(pod.node, (this.podsByNode.get(pod.node) ?? new Set<WatchedPod>()).add(pod));
    return pod;
  }

  private recordEviction(object: JsonObject, eviction: EvictedPod, sampleTime: SampleTime): void {
    // The Event of a pod that ended as Succeeded can come after its run has been counted.
    const isCounted = !this.starting && !this.pods.has(uidOf(object));
    const pod = this.watch(object, sampleTime.now);
    const { workload } = pod;
    // An evicted pod can linger for weeks. If the object was written since, it was counted, or the history was reset.
    const writtenAt = Math.max(workload.stored?.created ?? 0, workload.past?.lastSample ?? 0);
    if (workload.listed(pod.uid) === undefined && (!this.starting || eviction.time > writtenAt)) {
      const node = this.nodes.get(pod.node);
      workload.addEviction(
        pod,
        eviction,
        node && { allocatable: node.allocatable, usable: this.sizeOf(node.name).usable },
        sampleTime,
      );
      if (!this.starting) this.options.onEviction?.(pod, eviction, object);
    }
    if (isCounted) pod.forgetReadings();
    this.removePod(pod.uid, false, eviction.time);
    this.evicted.add(pod.uid);
  }
}
