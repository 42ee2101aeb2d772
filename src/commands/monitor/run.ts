import { readFile } from 'node:fs/promises';
import { setFlagsFromString } from 'node:v8';
import type { ServiceFlags } from '../../cli/flags/service.js';
import type { KubeletAccess } from '../../cluster/kubelet-client.js';
import { KubeletToken, type AccountName } from '../../cluster/kubelet-token.js';
import { Monitor } from '../../monitor/monitor.js';
import { ClusterClock } from '../../service/clock.js';
import { cacheReadiness, connectionFor } from '../../service/cluster.js';
import { exitSoon, listen, nextSignal } from '../../service/lifecycle.js';
import { LivePolicy } from '../../service/live-policy.js';
import { createLog } from '../../service/log.js';
import { StatusServer } from '../../service/status-server.js';
import { messageOf, UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';

export interface MonitorFlags extends ServiceFlags {
  /** In milliseconds. */
  readonly interval: number;
  readonly kubeletAccess: 'direct' | 'proxy';
  readonly kubeletCa?: string;
  readonly kubeletInsecureTls?: boolean;
  readonly kubeletServiceAccount?: AccountName;
  readonly namespace?: string;
  readonly maxObjectsPerNamespace: number;
  readonly podMetrics: 'all' | 'none';
}

async function readCa(file: string): Promise<string> {
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new UserError(printable(`cannot read --kubelet-ca ${file}: ${messageOf(error)}`));
  });
  if (text.includes('-----BEGIN CERTIFICATE-----')) return text;
  throw new UserError(printable(`--kubelet-ca ${file} holds no certificate; give a file in PEM form`));
}

async function accessFor(flags: MonitorFlags): Promise<KubeletAccess> {
  const { kubeletAccess: via, kubeletCa, kubeletInsecureTls: insecure = false } = flags;
  const [direct] = [
    ...(insecure ? ['--kubelet-insecure-tls'] : []),
    ...(kubeletCa === undefined ? [] : ['--kubelet-ca']),
    ...(flags.kubeletServiceAccount === undefined ? [] : ['--kubelet-service-account']),
  ];
  if (via === 'proxy' && direct !== undefined) {
    throw new UserError(`${direct} has no effect with --kubelet-access=proxy; leave one of them out`);
  }
  if (insecure && kubeletCa !== undefined) throw new UserError('give --kubelet-ca or --kubelet-insecure-tls, not both');
  return via === 'proxy'
    ? { via }
    : { via, insecure, ca: kubeletCa === undefined ? undefined : await readCa(kubeletCa) };
}

/** Runs the monitor until a signal ends it. */
export async function monitor(flags: MonitorFlags): Promise<void> {
  // By default the heap may grow to four times what is live before it is collected.
  setFlagsFromString('--heap-growing-percent=10');
  const stop = new AbortController();
  const log = createLog(flags.logLevel);
  void nextSignal().then((signal) => {
    log.info({ signal }, 'shutting down');
    stop.abort();
  });
  const access = await accessFor(flags);
  const policy = await LivePolicy.load(flags.policy, log);
  const connection = await connectionFor(flags);
  if (connection === undefined)
    throw new UserError('the monitor needs a cluster; give --kubeconfig FILE or --in-cluster');
  const token = flags.kubeletServiceAccount && new KubeletToken(connection, flags.kubeletServiceAccount);
  const running = new Monitor({
    connection,
    access: { ...access, ...(token && { token }) },
    namespace: flags.namespace ?? (flags.inCluster === true ? connection.namespace : undefined),
    clock: new ClusterClock(connection),
    intervalMs: flags.interval,
    mostObjectsPerNamespace: flags.maxObjectsPerNamespace,
    podMetrics: flags.podMetrics === 'all',
    log,
    policy: () => policy.current,
  });
  const status = new StatusServer(
    running.metrics,
    () => running.watches.caches.map(cacheReadiness),
    flags.metricsTokenFile,
  );
  try {
    const metricsPort = await listen(status, flags.host, flags.metricsPort, '--metrics-port');
    log.info({ host: flags.host, metricsPort, cluster: connection.server, kubeletAccess: access.via }, 'listening');
    if (flags.kubeletInsecureTls === true && token === undefined) {
      log.warn(
        "kubelets' certificates are not verified, so whoever poses as a node gets a token that can read all pods; give --kubelet-service-account",
      );
    }
    policy.follow(log, running.metrics, stop.signal);
    await running.run(stop.signal);
  } finally {
    stop.abort();
    await status.close();
    exitSoon();
  }
}
