import type { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { NAMESPACE } from '../chart/chart.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { send } from '../http.js';
import { reservePorts } from '../ports.js';
import { CLI, Daemon } from '../processes.js';
import { MountedVolume } from './mounted-volume.js';

const HOST_NAME = `ephemeral-guard.${NAMESPACE}.svc`;
export const SECRET = `/api/v1/namespaces/${NAMESPACE}/secrets/ephemeral-guard-certificates`;
export const WEBHOOK_CONFIGURATIONS = ['validating', 'mutating'].map(
  (type) => `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations/ephemeral-guard`,
);

/** What the mounted Secret holds. A cluster's token controller would make one up. */
export const METRICS_TOKEN = 'token-for-metrics';

const decode = (text = '') => Buffer.from(text, 'base64').toString();

export async function secretOf(plane: ControlPlane): Promise<Record<string, string>> {
  const { data = {} } = await plane.apiOk('GET', SECRET);
  return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, decode(value)]));
}

async function clientConfigsOf(plane: ControlPlane): Promise<any[]> {
  const configurations = await Promise.all(WEBHOOK_CONFIGURATIONS.map((path) => plane.apiOk('GET', path)));
  return configurations.flatMap(({ webhooks }) => webhooks).map(({ clientConfig }) => clientConfig);
}

/** The distinct caBundles of all our webhooks. */
export async function caBundlesOf(plane: ControlPlane): Promise<string[]> {
  return [...new Set((await clientConfigsOf(plane)).map(({ caBundle }) => decode(caBundle)))];
}

/** The distinct paths of all our webhooks, sorted. */
export async function pathsOf(plane: ControlPlane): Promise<string[]> {
  return [...new Set((await clientConfigsOf(plane)).map(({ service }) => service.path))].sort();
}

interface ReplicaOptions {
  /** The Deployment's name. Default: the webhook's. */
  name?: string;
  /** Added to the Deployment's, and so they win. */
  flags?: string[];
  /** Where it finds the API server. */
  server?: string;
  /** Added to the Deployment's. */
  env?: NodeJS.ProcessEnv;
}

/** The installed Deployment's container as a local process: its arguments, its ConfigMap and its ServiceAccount. */
export class Replica {
  private constructor(
    readonly daemon: Daemon,
    readonly port: number,
    readonly metricsPort: number,
    readonly config: MountedVolume,
  ) {}

  /** Does not wait for it to be ready. */
  static async launch(
    plane: ControlPlane,
    { name = 'ephemeral-guard', flags = [], server, env: ownEnv }: ReplicaOptions = {},
  ): Promise<Replica> {
    const core = `/api/v1/namespaces/${NAMESPACE}`;
    const deployment = await plane.apiOk('GET', `/apis/apps/v1/namespaces/${NAMESPACE}/deployments/${name}`);
    const { containers, volumes, serviceAccountName } = deployment.spec.template.spec;
    const [{ args, env, volumeMounts }] = containers;
    const config = new MountedVolume(
      (await plane.apiOk('GET', `${core}/configmaps/${volumes[0].configMap.name}`)).data,
    );
    const { status } = await plane.apiOk('POST', `${core}/serviceaccounts/${serviceAccountName}/token`, { spec: {} });
    const kubeconfig = plane.kubeconfigFor(serviceAccountName, { token: status.token, server });
    const [port, metricsPort] = (await reservePorts(2)) as [number, number];
    const metrics = new MountedVolume({ token: METRICS_TOKEN });
    const local = args.map((arg: string) =>
      arg
        .replace('--in-cluster', `--kubeconfig=${kubeconfig}`)
        .replace(volumeMounts[0].mountPath, config.folder)
        .replace('/etc/ephemeral-guard/metrics', metrics.folder),
    );
    const daemon = new Daemon(
      process.execPath,
      [
        CLI,
        ...local,
        '--host=127.0.0.1',
        ...(args[0] === 'serve' ? [`--port=${port}`] : []),
        `--metrics-port=${metricsPort}`,
        ...flags,
      ],
      { env: { ...Object.fromEntries(env.map(({ name, value }: any) => [name, value])), ...ownEnv } },
    );
    return new Replica(daemon, port, metricsPort, config);
  }

  static async start(plane: ControlPlane, options?: ReplicaOptions): Promise<Replica> {
    return (await Replica.launch(plane, options)).ready();
  }

  async ready(): Promise<this> {
    await this.daemon.ready(async () => (await this.get('/readyz')).status === 200);
    return this;
  }

  get(path: string) {
    return send(`http://127.0.0.1:${this.metricsPort}${path}`, {
      headers: { authorization: `Bearer ${METRICS_TOKEN}` },
    });
  }

  /** The value of one series, such as `policy_reloads_total{result="success"}`. */
  async metric(series: string): Promise<number> {
    const lines = (await this.get('/metrics')).text.split('\n');
    return Number(
      lines
        .find((line) => line.startsWith(`ephemeral_guard_${series} `))
        ?.split(' ')
        .at(-1),
    );
  }

  /** What a new connection is served. Throws unless `ca` vouches for it under the Service's name. */
  async certificate(ca: string): Promise<X509Certificate> {
    const socket = connect({ host: '127.0.0.1', port: this.port, servername: HOST_NAME, ca });
    await once(socket, 'secureConnect');
    const certificate = socket.getPeerX509Certificate()!;
    socket.destroy();
    return certificate;
  }
}
