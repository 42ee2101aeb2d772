import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { load } from 'js-yaml';
import { writeCertificates } from '../scripts/local-certificates.js';
import { quantity } from '../src/kube/parse-quantity.js';
import { send } from '../test/support/http.js';
import { reservePorts } from '../test/support/ports.js';
import { Daemon, scratchFolder } from '../test/support/processes.js';
import { installMissing, program, ROOT } from '../test/support/programs.js';
import { Webhook } from '../test/support/webhook/webhook.js';

const values = load(readFileSync(join(ROOT, 'manifests/chart/values.yaml'), 'utf8')) as any;

export const CHART_MEMORY_MIB = Number(quantity(values.resources.limits.memory).units >> 20n);
const ENFORCING = { mode: 'enforce', defaults: { enabled: true } };

// Pinned from the start, so that each runtime sizes its thread pools for one core.
const ON_SERVER_CORE = ['taskset', '-c', '0'];
const NODE_ENV = { NODE_OPTIONS: values.nodeOptions, NODE_EXTRA_CA_CERTS: undefined };

export interface Server {
  url: string;
  ca: string;
  stop(): Promise<unknown>;
}

/** As the chart runs it. */
export function startGuard(options: { kubeconfig?: string } = {}): Promise<Webhook> {
  return Webhook.start({
    policy: ENFORCING,
    ...options,
    env: NODE_ENV,
    launcher: [...ON_SERVER_CORE, process.execPath],
  });
}

async function startPeer(command: (port: number, certFile: string, keyFile: string) => string[]): Promise<Server> {
  const { ca, certFile, keyFile } = await writeCertificates(scratchFolder());
  const [port] = await reservePorts(1);
  const [launcher, ...args] = [...ON_SERVER_CORE, ...command(port!, certFile, keyFile)];
  const daemon = new Daemon(launcher!, args, { env: NODE_ENV });
  const url = `https://127.0.0.1:${port}`;
  await daemon.ready(() => send(url, { ca }));
  return { url, ca, stop: () => daemon.stop() };
}

export function startDoNothing(): Promise<Server> {
  // Bundled as the webhook is, in a folder from which Node.js finds fastify.
  const outfile = join(ROOT, 'node_modules/.cache/do-nothing.cjs');
  const entryPoints = [join(ROOT, 'bench/do-nothing.ts')];
  buildSync({ entryPoints, outfile, bundle: true, platform: 'node', target: 'node20', packages: 'external' });
  return startPeer((port, cert, key) => [process.execPath, outfile, String(port), cert, key]);
}

export function startOpa(): Promise<Server> {
  installMissing(['opa']);
  return startPeer((port, cert, key) => [
    ...[program('opa'), 'run', '--server', '--skip-version-check', '--log-level=error', `--addr=127.0.0.1:${port}`],
    ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, join(ROOT, 'bench/peer.rego')],
  ]);
}

/** Resident memory: `VmRSS` now, or `VmHWM` at its highest. */
export function memoryMiB({ daemon }: { daemon: Daemon }, field: 'VmRSS' | 'VmHWM', pid = daemon.child.pid): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const kibibytes = new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1];
  if (kibibytes === undefined) throw new Error(`process ${pid} has ended`);
  return Number(kibibytes) / 1024;
}

/** The CPU time of all its threads. */
export function cpuSeconds({ daemon }: { daemon: Daemon }): number {
  const tasks = `/proc/${daemon.child.pid}/task`;
  const nanoseconds = readdirSync(tasks).map((task) => parseInt(readFileSync(`${tasks}/${task}/schedstat`, 'utf8')));
  return nanoseconds.reduce((total, each) => total + each) / 1e9;
}
