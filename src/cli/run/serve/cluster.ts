import type { Logger } from 'pino';
import { CachedCluster } from '../../../cluster/cached-cluster.js';
import type { Connection } from '../../../cluster/connection.js';
import { UserError } from '../../../text/errors.js';
import type { ServeFlags } from './flags.js';

/** Only when asked to: the webhook never goes looking for a kubeconfig. */
export async function connectionFor({ kubeconfig, inCluster }: ServeFlags): Promise<Connection | undefined> {
  if (kubeconfig === undefined && inCluster !== true) return undefined;
  if (kubeconfig !== undefined && inCluster === true)
    throw new UserError('give --kubeconfig or --in-cluster, not both');
  const { Connection } = await import('../../../cluster/connection.js');
  return new Connection(kubeconfig === undefined ? { from: 'in-cluster' } : { from: 'file', path: kubeconfig });
}

export function cachedCluster(connection: Connection, log: Logger): CachedCluster {
  return new CachedCluster(connection, (resource, failure) => {
    if (failure === undefined) log.info({ resource }, 'the cache is up to date again');
    else log.warn({ resource, reason: failure }, 'cannot refresh the cache; serving from what it holds, and retrying');
  });
}

/** A stale cache is still ready: answering from it is better than failing every pod. */
export function cacheReadiness(cluster: CachedCluster | undefined): { ready: boolean; detail: string }[] {
  return (cluster?.caches ?? []).map(({ resource, confirmedAt }) => ({
    ready: confirmedAt !== undefined,
    detail: `${resource}: ${confirmedAt === undefined ? 'not read yet' : `confirmed ${Math.round((Date.now() - confirmedAt) / 1000)} s ago`}`,
  }));
}
