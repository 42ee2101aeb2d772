import type { Logger } from 'pino';
import type { CachedCluster } from '../../../cluster/cached-cluster.js';
import type { Connection } from '../../../cluster/connection.js';
import type { Check } from '../../../service/status-server.js';
import { UserError } from '../../../text/errors.js';
import { cacheReadiness } from '../service/cluster.js';
import type { ServeFlags } from './flags.js';

export async function cachedClusterFor(
  { watchUsage = false }: ServeFlags,
  connection: Connection | undefined,
  log: Logger,
): Promise<CachedCluster | undefined> {
  if (connection === undefined) {
    if (watchUsage) throw new UserError('--watch-usage needs --in-cluster or --kubeconfig');
    return undefined;
  }
  // It brings in the Kubernetes client.
  const { CachedCluster } = await import('../../../cluster/cached-cluster.js');
  const onContact = (resource: string, failure: string | undefined): void => {
    if (failure === undefined) log.info({ resource }, 'the cache is up to date again');
    else log.warn({ resource, reason: failure }, 'cannot refresh the cache; serving from what it holds, and retrying');
  };
  return new CachedCluster(connection, onContact);
}

export function clusterReadiness(cluster: CachedCluster): Check[] {
  return cluster.caches.map(cacheReadiness);
}
