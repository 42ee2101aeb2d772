import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { quantity } from '../../../src/kube/parse-quantity.js';
import type { Monitor } from '../monitor/monitor.js';
import { MIB, podStats, summaryOf } from '../monitor/pod-stats.js';
import { container, DISK } from '../objects.js';
import { eventually, run } from '../processes.js';
import { program } from '../programs.js';
import { register, Webhook } from '../webhook/webhook.js';
import { Cluster } from './cluster.js';

export const GIB = 1024;
export const NODES = ['a', 'b', 'c'];
const CONTROLLERS = 'deployment,replicaset,statefulset,daemonset,job,resourcequota,persistentvolume-binder';
const BARE = { containers: [container('app')] };

export const requestOf = (pod: any): string => pod.spec.containers[0].resources.requests[DISK];
export const mebibytesOf = (pod: any) => Number(quantity(requestOf(pod)).units) / MIB;

const isActive = ({ metadata, status }: any) =>
  !metadata.deletionTimestamp && !['Failed', 'Succeeded'].includes(status.phase);

/** The monitor, the webhook, a real scheduler and real controllers, on three nodes of 90Gi whose pods start at once. */
export class LearningCluster extends Cluster {
  monitored!: Monitor;
  /** The mebibytes that a pod is reported to use, at each reading. Undefined leaves it to `kubelet(node).use`. */
  useOf: ((pod: any) => number) | undefined;
  isReady: (pod: any) => boolean = () => true;
  private webhook!: Webhook;
  private starter: { stop: AbortController; done: Promise<void> } | undefined;

  override async start() {
    await super.start();
    const { plane } = this;
    plane.startComponent('kube-scheduler', ['--kube-api-qps=500']);
    plane.startComponent('kube-controller-manager', [`--controllers=${CONTROLLERS}`, '--kube-api-qps=500']);
    this.webhook = await Webhook.start({ kubeconfig: plane.kubeconfig, flags: ['--watch-usage'] });
    await register(plane, this.webhook);
    return this;
  }

  override async stop() {
    await Promise.all([this.webhook?.stop(), super.stop()]);
  }

  /** Before each test. */
  async begin() {
    const labels = { 'ephemeral-guard/mode': 'enforce', 'ephemeral-guard/defaults': 'enabled' };
    await this.plane.apiOk('PATCH', `/api/v1/namespaces/${this.namespace}`, { metadata: { labels } });
    await eventually(async () => requestOf(await this.dryRun({ name: 'probe' })) === '50Mi');
    for (const name of NODES) await this.addReadyNode(name, 90);
    this.useOf = undefined;
    this.isReady = () => true;
    const stop = new AbortController();
    this.starter = { stop, done: this.startPods(stop.signal) };
    await this.restartMonitor();
  }

  async end() {
    this.starter?.stop.abort();
    await this.starter?.done;
    await this.kubectl(
      'delete',
      'deployments,replicasets,statefulsets,daemonsets,jobs,cronjobs',
      '--all',
      '--wait=false',
    );
    await this.clear();
  }

  async restartMonitor() {
    await this.monitored?.stop();
    this.monitored = await this.monitor({ flags: ['--interval=100ms'] });
  }

  /** Its disk is large enough that pods can use all of what is allocatable. */
  async addUnreadyNode(name: string, gibibytes: number) {
    const kubelet = await this.addNode(name, { allocatable: `${gibibytes}Gi` });
    const bytes = 4 * gibibytes * 2 ** 30;
    const fs = { ...summaryOf([]).node.fs, capacityBytes: bytes, availableBytes: bytes, usedBytes: 0 };
    kubelet.nodeStats = { fs, runtime: { imageFs: fs } };
  }

  /** A new node is tainted as not ready, and no controller is here to change that. */
  markReady = (node: string) => this.plane.apiOk('PATCH', `/api/v1/nodes/${node}`, { spec: { taints: [] } });

  async addReadyNode(name: string, gibibytes: number) {
    await this.addUnreadyNode(name, gibibytes);
    await this.markReady(name);
  }

  /** Does what a kubelet would for each pod that is scheduled. */
  private async startPods(stop: AbortSignal) {
    while (!stop.aborted) {
      const { items } = await this.plane.apiOk(
        'GET',
        `${this.pods()}?fieldSelector=status.phase=Pending,spec.nodeName!=`,
      );
      for (const pod of items) {
        const { uid, name } = pod.metadata;
        if (this.useOf) this.kubelet(pod.spec.nodeName).pods.set(uid, () => podStats(uid, { app: this.useOf!(pod) }));
        const conditions = [
          { type: 'Ready', status: this.isReady(pod) ? 'True' : 'False', lastTransitionTime: new Date(0) },
        ];
        const { resourceVersion } = pod.metadata;
        await this.plane.api('PATCH', `${this.pods(name)}/status`, {
          metadata: { resourceVersion },
          status: { phase: 'Running', conditions },
        });
      }
      await sleep(100);
    }
  }

  kubectl = (...args: string[]) => this.plane.kubectlOk([...args, '-n', this.namespace]);
  apply = (object: object) => this.plane.kubectlOk(['create', '-n', this.namespace, '-f', '-'], object);
  rolledOut = (name: string) => this.kubectl('rollout', 'status', name, '--timeout=120s');
  rounds = (count: number) => this.monitored.rounds(count);
  proposal = (workload: string, size: string) =>
    this.usage(workload, ({ proposal }) => expect(proposal?.request).toBe(size));

  dryRun = (metadata: object, spec: object = BARE) =>
    this.plane.apiOk('POST', `${this.pods()}?dryRun=All`, { metadata, spec });

  /** The request of the next pod that a controller such as `StatefulSet/db` creates. */
  nextRequest = async (owner: string, spec: object = BARE) => {
    const [kind, name] = owner.split('/');
    const apiVersion = kind === 'Job' ? 'batch/v1' : 'apps/v1';
    const ownerReferences = [{ apiVersion, kind, name, uid: 'u', controller: true }];
    return requestOf(await this.dryRun({ name: 'next', ownerReferences }, spec));
  };

  admitsMoreThanFlat = (owner: string) => eventually(async () => (await this.nextRequest(owner)) !== '50Mi');

  /** Waits until exactly this many pods that have not ended are such. They come in the order of their requests. */
  podsWhere = (count: number, holds: (pod: any) => unknown): Promise<any[]> =>
    eventually(async () => {
      const { items } = await this.plane.apiOk('GET', this.pods());
      const found = items.filter((pod: any) => isActive(pod) && holds(pod));
      expect(found.length).toBe(count);
      return found.sort((first: any, second: any) => mebibytesOf(first) - mebibytesOf(second));
    });

  running = (count: number) => this.podsWhere(count, ({ status }) => status.phase === 'Running');

  /** Waits until the monitor has read these pods at this size. */
  read = (pods: any[], mebibytes: number) =>
    eventually(async () => {
      const series = Object.entries(await this.monitored.series('pod_disk_used_bytes'));
      const read = (name: string) => series.find(([labels]) => labels.includes(`pod="${name}"`))?.[1] ?? -MIB;
      return pods.every(({ metadata }) => Math.floor(read(metadata.name) / MIB) === mebibytes);
    });

  /** After a reading of their usual use, the pods use this much for one more, and then long enough for it to count. */
  async spike(pods: any[], mebibytes: number) {
    const usual = this.useOf!;
    await this.read(pods, usual(pods[0]));
    this.useOf = (pod) => (pods.some(({ metadata }) => metadata.uid === pod.metadata.uid) ? mebibytes : usual(pod));
    await this.read(pods, mebibytes);
    this.useOf = usual;
    await this.rounds(12);
  }

  /** A PersistentVolume on one node's disk, and a claim of the same name that is bound to it. */
  async addLocalVolume(name: string, node: string) {
    const common = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const terms = [{ matchExpressions: [{ key: 'name', operator: 'In', values: [node] }] }];
    const volume = {
      capacity: { storage: '1Gi' },
      local: { path: '/data' },
      nodeAffinity: { required: { nodeSelectorTerms: terms } },
    };
    await this.apply({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name },
      spec: { ...common, ...volume },
    });
    const claim = { volumeName: name, resources: { requests: { storage: '1Gi' } } };
    await this.apply({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name },
      spec: { ...common, ...claim },
    });
  }

  /** Runs a command that we printed, as a person would. */
  async follow(command: string) {
    const env = { ...process.env, PATH: dirname(program('kubectl')), KUBECONFIG: this.plane.kubeconfig };
    expect(await run('/bin/sh', ['-c', command], { env })).toMatchObject({ status: 0 });
  }
}
