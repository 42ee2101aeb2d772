import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { writeCertificates } from '../../../scripts/local-certificates.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { send, type Reply } from '../http.js';
import { GOOD_SPEC, pod, review } from '../objects.js';
import { reservePorts } from '../ports.js';
import { CLI, Daemon, eventually, scratchFolder } from '../processes.js';
import { ROOT } from '../programs.js';

interface WebhookOptions {
  /** The policy file's content: an object, or YAML text. */
  policy?: object | string;
  kubeconfig?: string;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
  /** What to run the server's script with. */
  launcher?: string[];
  /** The script of another build. */
  cli?: string;
}

/** The built `ephemeral-guard serve`, as a process of its own on free loopback ports. */
export class Webhook {
  readonly folder = scratchFolder();
  readonly policyFile = join(this.folder, 'policy.yaml');
  daemon!: Daemon;
  url!: string;
  statusUrl!: string;
  ca!: string;

  static async start(options: WebhookOptions = {}): Promise<Webhook> {
    const webhook = new Webhook();
    await webhook.boot(options);
    return webhook;
  }

  private async boot(options: WebhookOptions) {
    const { policy = {}, kubeconfig, flags = [], env, launcher = [process.execPath], cli = CLI } = options;
    const { ca, certFile, keyFile } = await writeCertificates(this.folder);
    const [port, metricsPort] = await reservePorts(2);
    Object.assign(this, { ca, url: `https://127.0.0.1:${port}`, statusUrl: `http://127.0.0.1:${metricsPort}` });
    this.writePolicy(policy);
    const serve = [
      'serve',
      `--port=${port}`,
      `--metrics-port=${metricsPort}`,
      `--policy=${this.policyFile}`,
      `--tls-cert=${certFile}`,
      `--tls-key=${keyFile}`,
      ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
      ...flags,
    ];
    this.daemon = new Daemon(launcher[0]!, [...launcher.slice(1), cli, ...serve], { env });
    await this.daemon.ready(async () => (await send(`${this.statusUrl}/readyz`)).status === 200);
  }

  writePolicy(policy: object | string) {
    writeFileSync(this.policyFile, typeof policy === 'string' ? policy : JSON.stringify(policy));
  }

  /** Writes a different policy and waits until the server has taken it. */
  async changePolicy(policy: object | string) {
    const reloads = () => this.metric('ephemeral_guard_policy_reloads_total{result="success"}');
    const before = await reloads();
    this.writePolicy(policy);
    await eventually(async () => (await reloads()) > before);
  }

  post(route: `${'validate' | 'mutate'}${string}`, body: unknown, headers = {}): Promise<Reply> {
    return send(`${this.url}/${route}`, { method: 'POST', ca: this.ca, headers }, body);
  }

  /** Starts a large request from `namespace` whose body never ends. Destroy the result to hang up. */
  async stallLargeBody(namespace: string, query = '?timeout=30s') {
    const headers = { 'content-type': 'application/json', 'content-length': 20 << 20 };
    const stalled = request(`${this.url}/validate${query}`, { method: 'POST', ca: this.ca, headers, agent: false });
    const head = JSON.stringify(review(pod('p', GOOD_SPEC), { namespace })).padEnd(4096);
    await new Promise((resolve) => stalled.on('error', () => {}).write(head, resolve));
    return stalled;
  }

  /** The process ids of its children, on Linux. */
  get children(): number[] {
    const { pid } = this.daemon.child;
    return (readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []).map(Number);
  }

  /** The sum of the samples whose line starts with `prefix`. */
  async metric(prefix: string): Promise<number> {
    const lines = (await send(`${this.statusUrl}/metrics`)).text.split('\n');
    return lines
      .filter((line) => line.startsWith(prefix))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  get logs(): any[] {
    return this.daemon.output
      .split('\n')
      .flatMap((line) => (line.startsWith('{') && line.endsWith('}') ? [JSON.parse(line)] : []));
  }

  async stop() {
    await this.daemon.stop();
  }
}

export const SHIPPED_INSTALL = readFileSync(join(ROOT, 'manifests/install.yaml'), 'utf8');

/** The webhook configurations of a rendered install, changed only in their address and CA. */
export function configurationsFor({ url, ca }: { url: string; ca: string }, install = SHIPPED_INSTALL): any[] {
  const configurations = (loadAll(install) as any[]).filter((object) => object?.kind.endsWith('WebhookConfiguration'));
  for (const { kind, webhooks } of configurations) {
    // A self-managed replica would write the paths that the install leaves out.
    const route = kind.startsWith('Mutating') ? '/mutate' : '/validate';
    for (const hook of webhooks) {
      const { path = route } = hook.clientConfig.service;
      hook.clientConfig = { url: url + path, caBundle: Buffer.from(ca).toString('base64') };
    }
  }
  return configurations;
}

/** Registers the shipped configurations, or those of another rendered install, and waits until both are in effect. */
export async function register(plane: ControlPlane, webhook: Webhook, install = SHIPPED_INSTALL) {
  const labels = { 'ephemeral-guard/mode': 'enforce', 'ephemeral-guard/defaults': 'enabled' };
  const probe = `probe-${new URL(webhook.url).port}`;
  await plane.createNamespace(probe, labels);
  for (const configuration of configurationsFor(webhook, install)) {
    // On the shared control plane, each file's webhook sees only that file's namespaces.
    for (const [key, value] of Object.entries(plane.ownLabels)) {
      configuration.metadata.name += `-${value}`;
      for (const hook of configuration.webhooks) {
        hook.namespaceSelector = {
          ...hook.namespaceSelector,
          matchLabels: { ...hook.namespaceSelector?.matchLabels, [key]: value },
        };
      }
    }
    const collection = `/apis/${configuration.apiVersion}/${configuration.kind.toLowerCase()}s`;
    await plane.apiOk('POST', `${collection}?fieldValidation=Strict`, configuration);
  }
  await eventually(async () => {
    await plane.api('POST', `/api/v1/namespaces/${probe}/pods?dryRun=All`, pod('probe', GOOD_SPEC));
    const calls = (route: string) => webhook.metric(`ephemeral_guard_decisions_total{route="${route}",kind="pod"`);
    return (await calls('validate')) > 0 && (await calls('mutate')) > 0;
  });
}
