import type { Logger } from 'pino';
import type { ServiceFlags } from '../../cli/flags/service.js';
import type { Connection } from '../../cluster/connection.js';
import { caConfigMap, caFile, KubeletCa } from '../../cluster/kubelet-ca.js';
import type { KubeletAccess } from '../../cluster/kubelet-client.js';
import { KubeletToken, type NamespacedName } from '../../cluster/kubelet-token.js';
import { Monitor } from '../../monitor/monitor.js';
import { ClusterClock } from '../../service/clock.js';
import { cacheReadiness, connectionFor } from '../../service/cluster.js';
import { exitSoon, listen, nextSignal } from '../../service/lifecycle.js';
import { LivePolicy } from '../../service/live-policy.js';
import { createLog } from '../../service/log.js';
import { StatusServer } from '../../service/status-server.js';
import { UserError } from '../../text/errors.js';
import { keepHeapCompact, limitHeapGrowth } from './heap.js';

export interface MonitorFlags extends ServiceFlags {
  /** In milliseconds. */
  readonly interval: number;
  readonly kubeletAccess: 'direct' | 'proxy';
  readonly kubeletCa?: string;
  readonly kubeletCaConfigmap?: NamespacedName;
  readonly kubeletInsecureTls?: boolean;
  readonly kubeletServiceAccount?: NamespacedName;
  readonly namespace?: string;
  readonly maxObjectsPerNamespace: number;
  readonly podMetrics: 'all' | 'none';
}

async function checkKubeletFlags(flags: MonitorFlags): Promise<void> {
  const trustFlags: string[] = [];
  if (flags.kubeletCa !== undefined) trustFlags.push('--kubelet-ca');
  if (flags.kubeletCaConfigmap !== undefined) trustFlags.push('--kubelet-ca-configmap');
  if (flags.kubeletInsecureTls === true) trustFlags.push('--kubelet-insecure-tls');
  const directFlag = trustFlags[0] ?? (flags.kubeletServiceAccount && '--kubelet-service-account');
  if (flags.kubeletAccess === 'proxy' && directFlag !== undefined) {
    throw new UserError(`${directFlag} has no effect with --kubelet-access=proxy; leave one of them out`);
  }
  if (trustFlags.length > 1) throw new UserError(`give ${trustFlags[0]} or ${trustFlags[1]}, not both`);
  if (flags.kubeletCa !== undefined) await caFile(flags.kubeletCa)();
}

function kubeletAccessFor(flags: MonitorFlags, connection: Connection, log: Logger): KubeletAccess {
  if (flags.kubeletAccess === 'proxy') return { via: 'proxy' };
  const { kubeletCa, kubeletCaConfigmap, kubeletServiceAccount, kubeletInsecureTls: insecure = false } = flags;
  if (insecure && kubeletServiceAccount === undefined) {
    log.warn(
      "kubelets' certificates are not verified, so whoever poses as a node gets a token that can read all pods; give --kubelet-service-account",
    );
  }
  const source =
    kubeletCa === undefined ? kubeletCaConfigmap && caConfigMap(connection, kubeletCaConfigmap) : caFile(kubeletCa);
  const onFailure = (reason: string): void =>
    log.warn({ reason }, "cannot refresh the kubelets' CA; keeping the last one");
  return {
    via: 'direct',
    insecure,
    ca: source && new KubeletCa(source, flags.interval, onFailure),
    token: kubeletServiceAccount && new KubeletToken(connection, kubeletServiceAccount),
  };
}

/** Runs the monitor until a signal ends it. */
export async function monitor(flags: MonitorFlags): Promise<void> {
  limitHeapGrowth();
  const stop = new AbortController();
  const log = createLog(flags.logLevel);
  void nextSignal().then((signal) => {
    log.info({ signal }, 'shutting down');
    stop.abort();
  });
  await checkKubeletFlags(flags);
  const policy = await LivePolicy.load(flags.policy, log);
  const connection = await connectionFor(flags);
  if (connection === undefined) {
    throw new UserError('the monitor needs a cluster; give --kubeconfig FILE or --in-cluster');
  }
  const access = kubeletAccessFor(flags, connection, log);
  const running = new Monitor({
    connection,
    access,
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
    policy.follow(log, running.metrics, stop.signal);
    await running.run(stop.signal, keepHeapCompact);
  } finally {
    stop.abort();
    await status.close();
    exitSoon();
  }
}
