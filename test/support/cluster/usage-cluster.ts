import { delimiter, dirname } from 'node:path';
import { expect } from 'vitest';
import { podStats, summaryOf } from '../monitor/pod-stats.js';
import { DISK, pod } from '../objects.js';
import { cli, eventually, run } from '../processes.js';
import { program } from '../programs.js';
import { truth } from '../truth.js';
import { ControlPlane } from './control-plane.js';
import { definition, ownedBy } from './planted-cluster.js';
import { StandInKubelets } from './stand-in-kubelets.js';

export const prose = (text: string) => text.replace(/\s+/g, ' ');
export const widest = (text: string) => Math.max(...text.split('\n').map((line) => line.length));
export const sized = (request: string, limit: string) => ({
  resources: { requests: { [DISK]: request }, limits: { [DISK]: limit } },
});

const templateOf = ({ spec }) => spec.template ?? spec.jobTemplate.spec.template;

/** Mebibytes in each container's writable layer, and in each volume. */
type Use = [layers: Record<string, number>, volumes?: Record<string, number>];

/** A Memory emptyDir is listed with its size, but is no part of the pod's total. */
function statsOf(uid: string, { volumes = [] }: any, [layers, sizes = {}]: Use) {
  const inMemory = volumes.filter(({ emptyDir }) => emptyDir?.medium === 'Memory').map(({ name }) => name);
  const onDisk = Object.fromEntries(Object.entries(sizes).filter(([name]) => !inMemory.includes(name)));
  return { ...podStats(uid, layers, sizes), [DISK]: podStats(uid, layers, onDisk)[DISK] };
}

/** A real API server with no controllers, and a node `worker` whose stand-in kubelet reports what a test plants. */
export class UsageCluster {
  plane!: ControlPlane;
  front!: StandInKubelets;
  admin!: string;
  /** What the kubelet reports, by pod UID. */
  private readonly reported = new Map<string, () => object>();

  async start() {
    this.plane = await ControlPlane.start({ users: { reader: [], tenant: [] } });
    this.front = await StandInKubelets.start(this.plane);
    this.admin = this.front.kubeconfigFor('admin');
    await this.front.addNode('worker', truth('disk-pressure.json').node, (path) =>
      path === 'configz' ? 404 : summaryOf([...this.reported.values()].map((stats) => stats())),
    );
  }

  async stop() {
    await this.front?.stop();
    await this.plane?.stop();
  }

  ours = (args: string[], kubeconfig = this.admin) => cli([...args, '--kubeconfig', kubeconfig]);
  oursJson = async (args: string[]) => JSON.parse((await this.ours([...args, '-o', 'json'])).stdout);

  create = (namespace: string, object: any, query = '') => {
    const root = object.apiVersion === 'v1' ? '/api' : '/apis';
    const path = `${root}/${object.apiVersion}/namespaces/${namespace}/${object.kind.toLowerCase()}s${query}`;
    return this.plane.apiOk('POST', path, object);
  };

  define = async (group: string, kind: string) => {
    const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    await this.plane.apiOk('POST', path, definition(group, kind, 'v1'));
    await eventually(() => this.plane.kubectlOk(['get', `${kind.toLowerCase()}s.${group}`]));
  };

  startPod = async (
    namespace: string,
    name: string,
    spec: object,
    metadata: object,
    stats?: (uid: string) => object,
  ) => {
    const { uid } = (await this.create(namespace, pod(name, { nodeName: 'worker', ...spec }, metadata))).metadata;
    if (stats) this.reported.set(uid, () => stats(uid));
  };

  /** As the kubelet leaves an evicted pod. */
  evict = (namespace: string, name: string, message: string, time = Date.now()) =>
    this.plane.apiOk('PATCH', `/api/v1/namespaces/${namespace}/pods/${name}/status`, {
      status: {
        phase: 'Failed',
        reason: 'Evicted',
        message: `${message} `,
        conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: new Date(time) }],
      },
    });

  /** Creates what a stored workload's controllers would: the object between, and a pod for each entry of `uses`. */
  rollOut = async (
    workload: any,
    uses: (Use | ((uid: string) => object))[],
    { injected = [] as object[], revision = 1 } = {},
  ) => {
    const { name, namespace } = workload.metadata;
    const template = templateOf(workload);
    const [kind, spec] =
      {
        Deployment: ['ReplicaSet', { spec: workload.spec }],
        CronJob: ['Job', workload.spec.jobTemplate],
        StatefulSet: ['ControllerRevision', { revision, data: { spec: { template } } }],
      }[workload.kind] ?? [];
    const metadata = { name: `${name}-${revision}`, ...ownedBy(workload) };
    const between =
      kind && (await this.create(namespace, { ...spec, apiVersion: workload.apiVersion, kind, metadata }));
    const owner = between && kind !== 'ControllerRevision' ? between : workload;
    const labels = { ...template.metadata?.labels, 'pod-template-hash': `${revision}` };
    for (const [index, use] of uses.entries()) {
      const podSpec = { ...template.spec, containers: [...injected, ...template.spec.containers] };
      const podName = revision === 1 ? `${name}-${index}` : `${name}-${revision}-${index}`;
      const stats = typeof use === 'function' ? use : (uid: string) => statsOf(uid, template.spec, use);
      await this.startPod(namespace, podName, podSpec, { labels, ...ownedBy(owner) }, stats);
    }
  };

  deploy = async (
    namespace: string,
    workload: object,
    uses: Parameters<UsageCluster['rollOut']>[1],
    injected: object[] = [],
  ) => this.rollOut(await this.create(namespace, workload), uses, { injected });

  /** Recreates a node, its pods and its kubelet's reply from a recording. */
  replay = async (name: string, recorded: any, namespace?: string) => {
    const summary = structuredClone(recorded.summary);
    for (const { metadata, spec } of recorded.pods) {
      const object = pod(metadata.name, { ...spec, nodeName: name });
      const created = await eventually(() => this.create(namespace ?? metadata.namespace, object));
      const entry = summary.pods.find(({ podRef }) => podRef.uid === metadata.uid);
      if (entry) entry.podRef.uid = created.metadata.uid;
    }
    const configz = { kubeletconfig: { evictionHard: truth('disk-pressure.json').evictionHard } };
    await this.front.addNode(name, recorded.node, (path) => (path === 'configz' ? configz : summary));
  };

  /** Runs the script of `recommend -o patch` with the real kubectl, and returns the lines that it prints. */
  applyPatches = async (namespace: string) => {
    const script = await this.ours(['recommend', '-n', namespace, '-o', 'patch']);
    const PATH = dirname(program('kubectl')) + delimiter + process.env.PATH;
    const env = { PATH, KUBECACHEDIR: this.plane.file('kubectl-cache') };
    const applied = await run('sh', ['-e'], { input: script.stdout, env });
    expect([script.status, applied.status, applied.stderr]).toEqual([0, 0, '']);
    return applied.stdout.split('\n').filter(Boolean);
  };

  /** `path` is as in `apps:deployments/web`. */
  stored = (namespace: string, path: string) => {
    const [group, resource] = path.split(':');
    return this.plane.apiOk('GET', `/apis/${group}/v1/namespaces/${namespace}/${resource}`);
  };

  /** The disk request and limit of each container, in order, in a pod that the API server admits from the template. */
  admitted = async (namespace: string, path: string) => {
    const { spec } = templateOf(await this.stored(namespace, path));
    const created = await this.create(namespace, pod('next', spec), '?dryRun=All');
    return [...(created.spec.initContainers ?? []), ...created.spec.containers].map(({ name, resources }) =>
      [name, resources.requests?.[DISK], resources.limits?.[DISK]].join(' ').trim(),
    );
  };
}
