import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import type { ControlPlane } from '../cluster/control-plane.js';
import { send } from '../http.js';
import { reservePorts } from '../ports.js';
import { CLI, Daemon, eventually, scratchFolder } from '../processes.js';
import { ROOT } from '../programs.js';

export const USAGES = '/apis/usage.ephemeral-guard/v1alpha1';
const INSTALL = loadAll(readFileSync(join(ROOT, 'manifests/install.yaml'), 'utf8')) as any[];
const ACCOUNT = 'ephemeral-guard-monitor';
const KUBELET_READER = 'ephemeral-guard-kubelet-reader';

/** Applies the shipped CRDs, and waits until they are served. */
export async function installCrd(plane: ControlPlane) {
  for (const crd of INSTALL.filter((object) => object?.kind === 'CustomResourceDefinition')) {
    await plane.apiOk('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', crd);
    await eventually(async () => (await plane.api('GET', `${USAGES}/${crd.spec.names.plural}`)).status === 200);
  }
}

/** Applies the monitor's shipped ServiceAccount and RBAC, and returns a kubeconfig for that account. */
export async function installAccount(plane: ControlPlane, server = plane.url): Promise<string> {
  const kinds = ['ServiceAccount', 'ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'];
  const items = INSTALL.filter(
    (object) => kinds.includes(object?.kind) && [ACCOUNT, KUBELET_READER].includes(object.metadata.name),
  );
  const { namespace } = items.find(({ kind }) => kind === 'ServiceAccount').metadata;
  await plane.api('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
  await plane.kubectlOk(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items });
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${ACCOUNT}/token`;
  const { status } = await plane.apiOk('POST', path, { spec: { expirationSeconds: 7200 } });
  return plane.kubeconfigFor(ACCOUNT, { token: status.token, server });
}

export interface MonitorOptions {
  kubeconfig: string;
  policy?: object;
  flags?: string[];
  /** False for a monitor that is not expected to become ready. */
  ready?: boolean;
  /** The command that runs Node.js. */
  launcher?: string[];
  /** Another build's dist/cli.js. */
  cli?: string;
}

/** The built `ephemeral-guard monitor`, as a process of its own. It reads five times a second unless `flags` differ. */
export class Monitor {
  readonly policyFile = join(scratchFolder(), 'policy.yaml');
  daemon!: Daemon;
  url!: string;

  static async start({
    kubeconfig,
    policy = {},
    flags = [],
    ready = true,
    launcher = [process.execPath],
    cli = CLI,
  }: MonitorOptions): Promise<Monitor> {
    const monitor = new Monitor();
    const [port] = await reservePorts(1);
    monitor.url = `http://127.0.0.1:${port}`;
    monitor.writePolicy(policy);
    const common = [`--kubeconfig=${kubeconfig}`, `--policy=${monitor.policyFile}`, `--metrics-port=${port}`];
    monitor.daemon = new Daemon(launcher[0]!, [
      ...launcher.slice(1),
      cli,
      'monitor',
      ...common,
      '--interval=200ms',
      ...(flags.includes('--kubelet-access=proxy')
        ? []
        : [`--kubelet-service-account=ephemeral-guard/${KUBELET_READER}`]),
      ...flags,
    ]);
    await monitor.daemon.ready(
      async () => (await send(`${monitor.url}/${ready ? 'readyz' : 'healthz'}`)).status === 200,
    );
    return monitor;
  }

  writePolicy(policy: object) {
    writeFileSync(this.policyFile, JSON.stringify(policy));
  }

  /** The series of one metric, by their labels as they are written. Only those with `containing` in their labels. */
  async series(name: string, containing = ''): Promise<Record<string, number>> {
    const { text } = await send(`${this.url}/metrics`);
    const found = text.matchAll(new RegExp(`^(?:ephemeral_guard_)?${name}(?:\\{(.*)\\})? (\\S+)$`, 'gm'));
    const entries = Array.from(found, ([, labels = '', value]) => [labels, Number(value)] as const);
    return Object.fromEntries(entries.filter(([labels]) => labels.includes(containing)));
  }

  /** The sum of those series. */
  async metric(name: string, containing = ''): Promise<number> {
    return Object.values(await this.series(name, containing)).reduce((sum, value) => sum + value, 0);
  }

  /** Waits until this many more rounds have ended. */
  async rounds(count: number, deadlineMs?: number) {
    const seen = new Set<number>();
    const hasEnough = async () => seen.add(await this.metric('monitor_last_round_timestamp_seconds')).size > count;
    await eventually(hasEnough, deadlineMs);
  }

  get logs(): any[] {
    return this.daemon.output.split('\n').flatMap((line) => (/^\{.*\}$/.test(line) ? [JSON.parse(line)] : []));
  }

  stop(signal?: NodeJS.Signals) {
    return this.daemon.stop(signal);
  }
}
