import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterClock } from '../../service/clock.js';
import { connectionFor } from '../../service/cluster.js';
import { exitSoon, listen, nextSignal } from '../../service/lifecycle.js';
import { LivePolicy } from '../../service/live-policy.js';
import { createLog } from '../../service/log.js';
import { StatusServer } from '../../service/status-server.js';
import { AdmissionLog } from '../../webhook/admission-log.js';
import { NO_CLUSTER } from '../../webhook/admission/context.js';
import { AdmissionServer } from '../../webhook/http/admission-server.js';
import { Metrics } from '../../webhook/metrics.js';
import { cachedClusterFor, clusterReadiness } from './caches.js';
import { certificateSourceFor } from './certificate-source.js';
import type { ServeFlags } from './flags.js';
import { startTls } from './tls.js';

type Phase = 'waiting for a certificate' | 'serving' | 'shutting down';

/** Runs the webhook until a signal ends it. */
export async function serve(flags: ServeFlags): Promise<void> {
  const signalled = nextSignal();
  const log = createLog(flags.logLevel);
  const policy = await LivePolicy.load(flags.policy, log);
  const connection = await connectionFor(flags);
  const clock = new ClusterClock(connection);
  const cluster = await cachedClusterFor(flags, connection, clock, log);
  const ownNamespace = flags.namespace ?? (flags.inCluster === true ? connection?.namespace : undefined);
  const source = certificateSourceFor(flags, connection, ownNamespace, clock);

  const metrics = new Metrics({
    policy: () => policy.current,
    caches: () => cluster?.caches ?? [],
    usageObjects: () => cluster?.state.usage.size ?? 0,
    clock,
  });
  const server = new AdmissionServer({
    context: () => ({ policy: policy.current, cluster: cluster ?? NO_CLUSTER, ownNamespace, now: clock.now() }),
    metrics,
    log: new AdmissionLog(log),
    reviewKey: flags.reviewKey,
    requireClientCertificate: flags.clientCa !== undefined,
    // The build puts it beside the bundle that this code runs from.
    childScript: join(__dirname, 'review-child.cjs'),
  });
  let phase: Phase = 'waiting for a certificate';
  const status = new StatusServer(
    metrics.registry,
    () => [
      { ready: phase === 'serving', detail: `webhook: ${phase}` },
      ...(cluster === undefined ? [] : clusterReadiness(cluster)),
    ],
    flags.metricsTokenFile,
  );

  const stop = new AbortController();
  // Each watch listens to it, and Node.js would take more than ten for a leak.
  setMaxListeners(50, stop.signal);
  try {
    const metricsPort = await listen(status, flags.host, flags.metricsPort, '--metrics-port');
    policy.follow(log, metrics, stop.signal);
    cluster?.start(stop.signal);
    const tls = startTls({ source, clientCaFile: flags.clientCa, server, log, metrics, clock }, stop.signal);
    if ((await Promise.race([tls, signalled])) !== undefined) return;
    const port = await listen(server, flags.host, flags.port, '--port');
    phase = 'serving';
    log.info(
      { host: flags.host, port, metricsPort, mode: policy.current.mode, cluster: connection?.server },
      'listening',
    );

    const signal = await signalled;
    phase = 'shutting down';
    log.info({ signal }, 'shutting down');
    server.startDraining();
    // Requests keep coming until every API server has seen our endpoint go. Ctrl-C has nobody to wait for.
    if (signal === 'SIGTERM') await sleep(flags.shutdownDelay);
  } finally {
    await server.close();
    await status.close();
    stop.abort();
    exitSoon();
  }
}
