import { setTimeout as sleep } from 'node:timers/promises';
import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { messageOf, UserError } from '../../../text/errors.js';
import { printable } from '../../../text/escape.js';
import { AdmissionLog } from '../../../webhook/admission-log.js';
import { NO_CLUSTER } from '../../../webhook/admission/context.js';
import { AdmissionServer } from '../../../webhook/http/admission-server.js';
import { StatusServer, type Readiness } from '../../../service/status-server.js';
import { Metrics } from '../../../webhook/metrics.js';
import { certificateSourceFor } from './certificate-source.js';
import { cachedCluster, cacheReadiness, connectionFor } from './cluster.js';
import type { ServeFlags } from './flags.js';
import { LivePolicy } from './live-policy.js';
import { startTls } from './tls.js';

type Phase = 'waiting for a certificate' | 'serving' | 'shutting down';

function createLog(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, destination(2));
}

/** Node.js prints its warnings as plain text, which would break the JSON lines. A library's deprecation is not the user's to mend. */
function logWarnings(log: Logger): void {
  process.removeAllListeners('warning').on('warning', ({ name, message }) => {
    log[name === 'DeprecationWarning' ? 'debug' : 'warn']({ name, reason: message }, 'warning from Node.js');
  });
}

async function listen(
  server: AdmissionServer | StatusServer,
  host: string,
  port: number,
  flag: string,
): Promise<number> {
  try {
    return await server.listen(host, port);
  } catch (error) {
    // `::` is every address of both families, but a kernel without IPv6 refuses it.
    if (host === '::' && messageOf(error).includes('EAFNOSUPPORT')) return listen(server, '0.0.0.0', port, flag);
    throw new UserError(printable(`cannot listen on ${host}:${port} (${messageOf(error)}); change --host or ${flag}`));
  }
}

const nextSignal = (): Promise<NodeJS.Signals> =>
  new Promise((resolve) => process.once('SIGTERM', resolve).once('SIGINT', resolve));

/** Runs the webhook until a signal ends it. */
export async function serve(flags: ServeFlags): Promise<void> {
  const signalled = nextSignal();
  const log = createLog(flags.logLevel);
  logWarnings(log);
  const policy = await LivePolicy.load(flags.policy);
  const connection = await connectionFor(flags);
  const cluster = connection && cachedCluster(connection, log);
  const ownNamespace = flags.namespace ?? (flags.inCluster === true ? connection?.namespace : undefined);
  const source = certificateSourceFor(flags, connection, ownNamespace);

  const metrics = new Metrics({ policy: () => policy.current, caches: () => cluster?.caches ?? [] });
  const server = new AdmissionServer({
    context: () => ({ policy: policy.current, cluster: cluster ?? NO_CLUSTER, ownNamespace }),
    metrics,
    log: new AdmissionLog(log),
    requireClientCertificate: flags.clientCa !== undefined,
  });
  let phase: Phase = 'waiting for a certificate';
  const status = new StatusServer(metrics.registry, (): Readiness => {
    const checks = [{ ready: phase === 'serving', detail: `webhook: ${phase}` }, ...cacheReadiness(cluster)];
    return { ready: checks.every(({ ready }) => ready), details: checks.map(({ detail }) => detail) };
  });

  const stop = new AbortController();
  try {
    const metricsPort = await listen(status, flags.host, flags.metricsPort, '--metrics-port');
    policy.follow(log, metrics, stop.signal);
    cluster?.start(stop.signal);
    const tls = startTls({ source, clientCaFile: flags.clientCa, server, log, metrics }, stop.signal);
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
    // A call to an API server that never answers must not keep the process alive.
    setTimeout(() => process.exit(), 500).unref();
  }
}
