// The objects of a large cluster, its stand-in kubelets, and the measuring.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeCertificates } from '../scripts/local-certificates.js';
import { BUCKETS_PER_WINDOW, emptyBucket } from '../src/usage/buckets.js';
import { writeUsageObject } from '../src/usage/format.js';
import { send } from '../test/support/http.js';
import { Monitor } from '../test/support/monitor/monitor.js';
import { MIB, podStats, summaryOf } from '../test/support/monitor/pod-stats.js';
import { steadyRecord } from '../test/support/monitor/usage-objects.js';
import { DISK } from '../test/support/objects.js';
import { scratchFolder } from '../test/support/processes.js';
import { truth } from '../test/support/truth.js';
import { cpuSeconds, memoryMiB } from './servers.js';

export const INTERVAL_SECONDS = 30;
export const PODS_PER_NODE = 30;
export const REPLICAS = 5;
const WORKLOADS_PER_NAMESPACE = 30;
const WINDOW_MS = 35 * 86_400_000;

const { node: NODE, evictionHard } = truth('disk-pressure.json');
/** The pod of the webhook's benchmark, which a real API server sent. */
const { object: POD } = JSON.parse(readFileSync(new URL('review.json', import.meta.url), 'utf8')).request;
const SPEC = {
  ...POD.spec,
  containers: POD.spec.containers.map((container: any) => ({
    ...container,
    resources: { requests: { ...container.resources.requests, [DISK]: '100Mi' }, limits: { [DISK]: '1Gi' } },
  })),
};
const sized = (items: any[], size: number) => Object.fromEntries(items.map(({ name }) => [name, size]));
const LAYERS = sized(SPEC.containers, 20);
const VOLUMES = sized(
  SPEC.volumes.filter(({ emptyDir }: any) => emptyDir),
  10,
);
const STATS = podStats('UID', LAYERS, VOLUMES);
/** Real use never stands still. This raises each pod's peak at every reading, and in an hour is not yet worth a write. */
const LOG_BYTES_PER_SECOND = 500;
const NODE_STATS = JSON.stringify(summaryOf([]).node);

/** A kubelet's reply for these pods, whose first containers have logged this much. */
function summaryText(uids: Iterable<string>, logBytes: number): string {
  const [first, ...others] = STATS.containers;
  const total = STATS['ephemeral-storage'];
  const [beforeUid, afterUid] = JSON.stringify({
    ...STATS,
    containers: [{ ...first, logs: { ...first.logs, usedBytes: logBytes } }, ...others],
    'ephemeral-storage': { ...total, usedBytes: total.usedBytes + logBytes },
  }).split('UID');
  return `{"node":${NODE_STATS},"pods":[${Array.from(uids, (uid) => beforeUid + uid + afterUid)}]}`;
}

const namespaceOf = (workload: number) => `team-${Math.floor(workload / WORKLOADS_PER_NAMESPACE)}`;

/** A replica's place decides its workload and its node. */
export function podAt(place: number, nodes: number) {
  const workload = Math.floor(place / REPLICAS);
  const replicaSet = `app-${workload}-5d8f7c9b6`;
  const metadata = {
    ...POD.metadata,
    uid: undefined,
    generateName: `${replicaSet}-`,
    name: `${replicaSet}-${place}`,
    namespace: namespaceOf(workload),
    labels: { ...POD.metadata.labels, 'pod-template-hash': '5d8f7c9b6' },
    ownerReferences: [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: replicaSet, uid: replicaSet, controller: true },
    ],
  };
  return { metadata, spec: { ...SPEC, serviceAccountName: 'default', nodeName: `node-${place % nodes}` } };
}

/** A full window of history, as a monitor that has run for weeks holds. */
export function historyOf(workload: number) {
  const bytes = (sizes: Record<string, number>) =>
    new Map(Object.entries(sizes).map(([key, size]) => [key, BigInt(size * MIB)]));
  const peaks = {
    pod: BigInt(STATS['ephemeral-storage'].usedBytes),
    containers: bytes(LAYERS),
    volumes: bytes(VOLUMES),
  };
  const buckets = Array.from({ length: BUCKETS_PER_WINDOW }, (_, age) => ({
    ...emptyBucket(Date.now() - (age * WINDOW_MS) / BUCKETS_PER_WINDOW, WINDOW_MS),
    peaks,
    charged: bytes(LAYERS),
    smallestNode: BigInt(NODE.status.allocatable[DISK]),
  })).reverse();
  return writeUsageObject(
    steadyRecord({ namespace: namespaceOf(workload), workload: `Deployment/app-${workload}`, buckets }),
  );
}

/** A kubelet for each node, on a loopback port of its own. Each pod's entry is a copy of a recorded one. */
export class Fleet {
  /** The UIDs of each node's pods. */
  readonly pods: Set<string>[] = [];
  caFile!: string;
  private readonly servers: Server[] = [];

  static async start(nodes: number): Promise<Fleet> {
    const fleet = new Fleet();
    const { cert, key, caFile } = await writeCertificates(scratchFolder());
    fleet.caFile = caFile;
    const startedAt = performance.now();
    const logBytes = () => Math.round(((performance.now() - startedAt) / 1000) * LOG_BYTES_PER_SECOND);
    for (let node = 0; node < nodes; node++) {
      const uids = new Set<string>();
      const server = createServer({ cert, key, keepAliveTimeout: 90_000 }, ({ url }, response) => {
        const isConfig = url === '/configz';
        response.end(isConfig ? JSON.stringify({ kubeletconfig: { evictionHard } }) : summaryText(uids, logBytes()));
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      fleet.pods.push(uids);
      fleet.servers.push(server);
    }
    return fleet;
  }

  node(index: number) {
    const { port } = this.servers[index]!.address() as AddressInfo;
    const addresses = [{ type: 'InternalIP', address: '127.0.0.1' }];
    const status = { ...NODE.status, addresses, daemonEndpoints: { kubeletEndpoint: { Port: port } } };
    return { metadata: { name: `node-${index}`, labels: NODE.metadata.labels }, status };
  }

  /** On one core, with the default interval. */
  startMonitor(kubeconfig: string, cli: string | undefined): Promise<Monitor> {
    const flags = [`--kubelet-ca=${this.caFile}`, `--interval=${INTERVAL_SECONDS}s`];
    return Monitor.start({ kubeconfig, cli, flags, ready: false, launcher: ['taskset', '-c', '0', process.execPath] });
  }

  stop() {
    for (const server of this.servers) server.close().closeAllConnections();
  }
}

export interface Interval {
  cpuSeconds: number;
  /** The mean of a reading every second. */
  memoryMiB: number;
  roundSeconds: number;
  measuredPods: number;
  /** Since the monitor started. */
  writes: number;
}

/** Watches the monitor for one interval, which holds one round and one scrape of its metrics. */
async function watchInterval(monitor: Monitor): Promise<Interval> {
  const [before, end] = [cpuSeconds(monitor), performance.now() + INTERVAL_SECONDS * 1000];
  const scrape = send(`${monitor.url}/metrics`);
  const memory: number[] = [];
  while (performance.now() < end) {
    await sleep(Math.min(1000, end - performance.now()));
    memory.push(memoryMiB(monitor, 'VmRSS'));
  }
  const used = cpuSeconds(monitor) - before;
  const { text } = await scrape;
  const values = (name: string) =>
    Array.from(text.matchAll(new RegExp(`^ephemeral_guard_${name}\\b\\S* (\\S+)$`, 'gm')), ([, value]) =>
      Number(value),
    );
  assert.deepEqual(
    monitor.logs.filter(({ level }) => level !== 'info'),
    [],
  );
  return {
    cpuSeconds: used,
    memoryMiB: mean(memory),
    roundSeconds: values('monitor_round_duration_seconds')[0]!,
    measuredPods: values('pod_disk_used_bytes').length,
    writes: values('usage_writes_total').reduce((sum, value) => sum + value),
  };
}

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;

export async function watchIntervals(monitor: Monitor, count: number): Promise<Interval[]> {
  const intervals: Interval[] = [];
  while (intervals.length < count) intervals.push(await watchInterval(monitor));
  return intervals;
}

/** Waits until `writes` objects are written and every pod is measured, and then for an interval more. */
export async function warmUp(monitor: Monitor, pods: number, writes: number): Promise<void> {
  for (let tries = 0; tries < 20; tries++) {
    const interval = await watchInterval(monitor);
    if (interval.writes >= writes && interval.measuredPods === pods) return;
  }
  assert.fail('the monitor did not measure every pod and write its objects');
}
