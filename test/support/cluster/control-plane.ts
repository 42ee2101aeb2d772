import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { send, type Reply } from '../http.js';
import { reservePorts } from '../ports.js';
import { Daemon, run, scratchFolder, type Result } from '../processes.js';
import { program } from '../programs.js';

export interface ControlPlaneOptions {
  apiServerFlags?: string[];
  /** More users, by name, with their groups. `admin` is always there. */
  users?: Record<string, string[]>;
}

/** A real etcd and kube-apiserver on free loopback ports. No controllers run unless a test starts them. */
export class ControlPlane {
  readonly folder = scratchFolder();
  /** The admin's. */
  kubeconfig!: string;
  url!: string;
  ca!: string;
  /** On the shared control plane, the labels that mark this file's namespaces. */
  ownLabels: Record<string, string> = {};
  private port!: number;
  private etcdUrl!: string;
  private etcdFlags!: string[];
  private etcd!: Daemon;
  private apiServer!: Daemon;
  private readonly daemons: Daemon[] = [];
  private readonly tokens = new Map<string, string>();
  private readonly agent = new Agent({ keepAlive: true });

  private constructor(private readonly options: ControlPlaneOptions) {}

  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const plane = new ControlPlane(options);
    await plane.boot();
    return plane;
  }

  /**
   * The one that several files use at the same time, which has the shipped CRDs and a user `guard`. It is for a file
   * that reads and changes only namespaces of its own, with names that no other such file uses.
   */
  static shared(): ControlPlane {
    const { url, ca, tokens } = JSON.parse(process.env.SHARED_CONTROL_PLANE!);
    const plane = new ControlPlane({});
    Object.assign(plane, { url, ca, tokens: new Map(tokens), ownLabels: { 'test-file': randomUUID() } });
    plane.kubeconfig = plane.kubeconfigFor('admin');
    return plane;
  }

  /** What `shared` needs in another process. */
  share(): string {
    return JSON.stringify({ url: this.url, ca: this.ca, tokens: [...this.tokens] });
  }

  private async boot() {
    const [port, clientPort, peerPort] = (await reservePorts(3)) as [number, number, number];
    this.port = port;
    this.url = `https://127.0.0.1:${port}`;
    this.etcdUrl = `http://127.0.0.1:${clientPort}`;
    const peerUrl = `http://127.0.0.1:${peerPort}`;
    this.etcdFlags = [
      `--data-dir=${this.file('etcd')}`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--unsafe-no-fsync',
    ];
    await this.startEtcd();

    const users = Object.entries({ admin: ['system:masters'], ...this.options.users });
    for (const [name] of users) this.tokens.set(name, randomUUID());
    const rows = users.map(([name, groups]) => `${this.tokens.get(name)},${name},${name},"${groups.join(',')}"\n`);
    writeFileSync(this.file('tokens.csv'), rows.join(''));
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(this.file('accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));

    await this.startApiServer();
    this.kubeconfig = this.kubeconfigFor('admin');
  }

  file(name: string): string {
    return join(this.folder, name);
  }

  /** An API server that finds no etcd waits a second before it tries again. */
  private async startEtcd() {
    this.etcd = new Daemon(program('etcd'), this.etcdFlags);
    await this.etcd.ready(async () => (await send(`${this.etcdUrl}/health`)).status === 200);
  }

  async startApiServer() {
    this.apiServer = new Daemon(program('kube-apiserver'), [
      `--etcd-servers=${this.etcdUrl}`,
      `--secure-port=${this.port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--cert-dir=${this.folder}`,
      `--token-auth-file=${this.file('tokens.csv')}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${this.file('accounts.key')}`,
      `--service-account-signing-key-file=${this.file('accounts.key')}`,
      '--service-account-issuer=https://127.0.0.1',
      '--service-cluster-ip-range=10.0.0.0/24',
      ...(this.options.apiServerFlags ?? []),
    ]);
    await this.apiServer.ready(async () => {
      this.ca = readFileSync(this.file('apiserver.crt'), 'utf8');
      return (await this.api('GET', '/readyz')).status === 200;
    });
  }

  async stopApiServer() {
    if (process.env.REFUSALS_FILE) appendFileSync(process.env.REFUSALS_FILE, '{"isRestart": true}\n');
    await this.apiServer.stop();
  }

  /** Stops the API server and etcd, calls `change` with etcd's data folder, and starts both again. */
  async withEtcdStopped(change: (dataFolder: string) => void) {
    await this.stopApiServer();
    await this.etcd.stop('SIGTERM');
    change(this.file('etcd'));
    await this.startEtcd();
    await this.startApiServer();
  }

  /** Starts kube-scheduler or kube-controller-manager against this API server, listening on nothing. */
  startComponent(name: 'kube-scheduler' | 'kube-controller-manager', flags: string[] = []): Daemon {
    const common = [`--kubeconfig=${this.kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
    const daemon = new Daemon(program(name), [...common, ...flags]);
    this.daemons.push(daemon);
    return daemon;
  }

  /** Writes a kubeconfig for one of the configured users, or for any token. `server` may be a test's own proxy. */
  kubeconfigFor(user: string, { token = this.tokens.get(user), server = this.url } = {}): string {
    const path = this.file(`${randomUUID()}.kubeconfig`);
    const cluster = { server, 'certificate-authority-data': Buffer.from(this.ca).toString('base64') };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: user, user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user } }],
      'current-context': 'test',
    };
    writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
    return path;
  }

  /** Real kubectl, as the admin. `input` goes to stdin, as JSON unless it is a string. */
  kubectl(args: string[], input?: unknown): Promise<Result> {
    const flags = [`--kubeconfig=${this.kubeconfig}`, `--cache-dir=${this.file('kubectl-cache')}`];
    return run(program('kubectl'), [...flags, ...args], {
      input: input === undefined || typeof input === 'string' ? input : JSON.stringify(input),
    });
  }

  /** Like `kubectl`, for a step that must succeed. Returns stdout. */
  async kubectlOk(args: string[], input?: unknown): Promise<string> {
    const { status, stdout, stderr } = await this.kubectl(args, input);
    if (status !== 0) throw new Error(`kubectl ${args.join(' ')} failed: ${stderr}`);
    return stdout;
  }

  apply(items: object[]): Promise<string> {
    return this.kubectlOk(['apply', '-f', '-'], { apiVersion: 'v1', kind: 'List', items });
  }

  /** A direct call, for tests that make too many requests to start kubectl for each. PATCH is a merge patch. */
  api(method: string, path: string, body?: unknown, user = 'admin'): Promise<Reply> {
    const headers = {
      authorization: `Bearer ${this.tokens.get(user)}`,
      ...(method === 'PATCH' && { 'content-type': 'application/merge-patch+json' }),
    };
    return send(this.url + path, { method, headers, ca: this.ca, agent: this.agent }, body);
  }

  /** Like `api`, for a step that must succeed. Returns the reply's object. */
  async apiOk(method: string, path: string, body?: unknown): Promise<any> {
    const reply = await this.api(method, path, body);
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${reply.text}`);
    return reply.body;
  }

  /** With the `default` ServiceAccount that a controller would make. */
  async createNamespace(name: string, labels: Record<string, string> = {}) {
    await this.apiOk('POST', '/api/v1/namespaces', { metadata: { name, labels: { ...labels, ...this.ownLabels } } });
    await this.api('POST', `/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: 'default' } });
  }

  async stop() {
    this.agent.destroy();
    await Promise.all([this.apiServer, this.etcd, ...this.daemons].map((daemon) => daemon?.stop()));
  }
}
