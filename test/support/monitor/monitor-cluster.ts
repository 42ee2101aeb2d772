import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { writeCertificates } from '../../../scripts/local-certificates.js';
import { ControlPlane } from '../cluster/control-plane.js';
import { container, mounts } from '../objects.js';
import { eventually, scratchFolder } from '../processes.js';
import { truth } from '../truth.js';
import { installAccount, installCrd, Monitor, USAGES, type MonitorOptions } from './monitor.js';
import { podStats, summaryOf } from './pod-stats.js';

const RECORDED = truth('disk-pressure.json');
const SUBRESOURCES: Record<string, string> = { '/stats/summary': 'stats', '/configz': 'configz' };

/** An app container that mounts the disk emptyDir `work`. */
export const workSpec = (resources = {}, sizeLimit?: string) => ({
  containers: [container('app', { resources, ...mounts('work') })],
  volumes: [{ name: 'work', emptyDir: { sizeLimit } }],
});

/** A kubelet's HTTPS port on loopback. Like a real one, it asks the API server who the caller is and what it may read. */
export class StandInKubelet {
  /** The entries of its summary, by pod UID. */
  readonly pods = new Map<string, object>();
  nodeStats = summaryOf([]).node;
  evictionHard: object | undefined = RECORDED.evictionHard;
  /** The rest of its configuration. */
  config = {};
  /** Replaces every reply: with an HTTP status, a body, or none at all. */
  fault: number | 'hang' | { body: string } | undefined;
  server!: Server;
  /** Every token that it was shown. */
  readonly tokens = new Set<string>();
  private readonly allowed = new Set<string>();

  constructor(
    readonly name: string,
    private readonly plane: ControlPlane,
  ) {}

  /** Sizes are in mebibytes. */
  use(pod: any, layers: Record<string, number>, volumes: Record<string, number> = {}) {
    this.pods.set(pod.metadata.uid, podStats(pod.metadata.uid, layers, volumes));
  }

  async answer({ url = '', headers }: IncomingMessage, response: ServerResponse) {
    if (this.fault === 'hang') return;
    if (typeof this.fault === 'number') return void response.writeHead(this.fault).end('Forbidden');
    if (this.fault) return void response.end(this.fault.body);
    const token = headers.authorization?.replace('Bearer ', '') ?? '';
    this.tokens.add(token);
    if (!(await this.allows(token, SUBRESOURCES[url] ?? 'proxy'))) return void response.writeHead(403).end('Forbidden');
    if (url === '/configz' && !this.evictionHard) return void response.writeHead(404).end();
    const configz = { kubeletconfig: { evictionHard: this.evictionHard, ...this.config } };
    response.end(
      JSON.stringify(url === '/configz' ? configz : { node: this.nodeStats, pods: [...this.pods.values()] }),
    );
  }

  private async allows(token: string, subresource: string): Promise<boolean> {
    const key = `${token} ${subresource}`;
    if (this.allowed.has(key)) return true;
    const { plane } = this;
    const who = await plane.apiOk('POST', '/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token } });
    if (!who.status.authenticated) return false;
    const resourceAttributes = { verb: 'get', resource: 'nodes', subresource, name: this.name };
    const spec = { user: who.status.user.username, groups: who.status.user.groups, resourceAttributes };
    const { status } = await plane.apiOk('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
    if (status.allowed) this.allowed.add(key);
    return status.allowed;
  }
}

interface NodeOptions {
  /** A recorded Node. Its addresses are replaced. */
  recorded?: any;
  allocatable?: string | null;
  tls?: { cert: string; key: string };
}

/** A real API server with the monitor's shipped RBAC and CRD. Each test gets a namespace, and `clear` removes what it made. */
export class MonitoredCluster {
  plane!: ControlPlane;
  kubeconfig!: string;
  certificates!: Awaited<ReturnType<typeof writeCertificates>>;
  /** From a CA that a monitor does not trust unless it is told to. */
  otherCertificates!: typeof this.certificates;
  namespace!: string;
  private namespaces = 0;
  private readonly kubelets: StandInKubelet[] = [];
  private readonly monitors: Monitor[] = [];

  static async start({ crd = true } = {}): Promise<MonitoredCluster> {
    const cluster = new MonitoredCluster();
    cluster.plane = await ControlPlane.start();
    cluster.certificates = await writeCertificates(scratchFolder());
    cluster.otherCertificates = await writeCertificates(scratchFolder());
    cluster.kubeconfig = await installAccount(cluster.plane);
    if (crd) await installCrd(cluster.plane);
    await cluster.clear();
    return cluster;
  }

  async monitor({ flags = [], ...options }: Partial<MonitorOptions> = {}): Promise<Monitor> {
    const trust = flags.some((flag) => flag.startsWith('--kubelet-'))
      ? []
      : [`--kubelet-ca=${this.certificates.caFile}`];
    const monitor = await Monitor.start({ kubeconfig: this.kubeconfig, flags: [...trust, ...flags], ...options });
    this.monitors.push(monitor);
    return monitor;
  }

  async addNode(name: string, { recorded = RECORDED.node, allocatable, tls }: NodeOptions = {}) {
    const kubelet = new StandInKubelet(name, this.plane);
    const { cert, key } = tls ?? this.certificates;
    kubelet.server = createServer({ cert, key }, (request, response) => {
      kubelet.answer(request, response).catch(() => response.writeHead(500).end());
    });
    await once(kubelet.server.listen(0, '127.0.0.1'), 'listening');
    this.kubelets.push(kubelet);
    const disk = allocatable === undefined ? {} : { 'ephemeral-storage': allocatable ?? undefined };
    const status = {
      ...recorded.status,
      allocatable: { ...recorded.status.allocatable, ...disk },
      addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
      daemonEndpoints: { kubeletEndpoint: { Port: (kubelet.server.address() as AddressInfo).port } },
    };
    await this.plane.apiOk('POST', '/api/v1/nodes', { metadata: { name }, status });
    return kubelet;
  }

  /** `owner` is such as `Deployment/web`. The pod is made as that workload's controller would make it. */
  addPod(kubelet: { name: string }, name: string, owner?: string, spec: object = workSpec(), labels = {}) {
    const [kind, ownerName] = owner?.split('/') ?? [];
    const isDeployment = kind === 'Deployment';
    const reference = {
      apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1',
      kind: isDeployment ? 'ReplicaSet' : kind,
      name: isDeployment ? `${ownerName}-5d8f7c9b6` : ownerName,
      uid: '00000000-0000-0000-0000-000000000001',
      controller: true,
    };
    const metadata = {
      name,
      labels: { ...labels, ...(isDeployment && { 'pod-template-hash': '5d8f7c9b6' }) },
      ownerReferences: owner ? [reference] : [],
    };
    return this.plane.apiOk('POST', this.pods(), { metadata, spec: { ...spec, nodeName: kubelet.name } });
  }

  pods(name = ''): string {
    return `/api/v1/namespaces/${this.namespace}/pods${name && `/${name}`}`;
  }

  setStatus(pod: any, status: object) {
    return this.plane.apiOk('PATCH', `${this.pods(pod.metadata.name)}/status`, { status });
  }

  /** As the kubelet reports an eviction. */
  evict(pod: any, message: string) {
    const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: new Date().toISOString() }];
    return this.setStatus(pod, { phase: 'Failed', reason: 'Evicted', message, conditions });
  }

  deletePod(pod: any) {
    return this.plane.apiOk('DELETE', `${this.pods(pod.metadata.name)}?gracePeriodSeconds=0`);
  }

  get usagesPath(): string {
    return `${USAGES}/namespaces/${this.namespace}/ephemeralusages`;
  }

  /** By workload. */
  async usages(): Promise<Record<string, any>> {
    const { items } = await this.plane.apiOk('GET', this.usagesPath);
    return Object.fromEntries(items.map((item: any) => [item.spec.workload, item]));
  }

  /** Waits until `check` passes on the status of a workload's object, and returns the object. */
  usage(workload: string, check: (status: any) => unknown = () => {}): Promise<any> {
    return eventually(async () => {
      const object = (await this.usages())[workload];
      return object !== undefined && check(object.status) !== false && object;
    });
  }

  async events(): Promise<any[]> {
    return (await this.plane.apiOk('GET', `/api/v1/namespaces/${this.namespace}/events`)).items;
  }

  async clear() {
    await this.stopOurs();
    await this.plane.apiOk('DELETE', '/api/v1/nodes');
    if (this.namespace) {
      await this.plane.apiOk('DELETE', `${this.pods()}?gracePeriodSeconds=0`);
      await this.plane.api('DELETE', this.usagesPath);
    }
    await this.plane.createNamespace((this.namespace = `team-${++this.namespaces}`));
  }

  async stop() {
    await this.stopOurs();
    await this.plane.stop();
  }

  private async stopOurs() {
    await Promise.all(this.monitors.splice(0).map((monitor) => monitor.stop()));
    for (const { server } of this.kubelets.splice(0)) server.close().closeAllConnections();
  }
}
