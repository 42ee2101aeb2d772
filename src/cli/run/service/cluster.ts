import type { Cache } from '../../../cluster/cache.js';
import type { Connection } from '../../../cluster/connection.js';
import type { Check } from '../../../service/status-server.js';
import { UserError } from '../../../text/errors.js';
import type { ServiceFlags } from '../../flags/service.js';

/** Only when asked to: a service never goes looking for a kubeconfig, and loads no client without one. */
export async function connectionFor({ kubeconfig, inCluster }: ServiceFlags): Promise<Connection | undefined> {
  if (kubeconfig === undefined && inCluster !== true) return undefined;
  if (kubeconfig !== undefined && inCluster === true)
    throw new UserError('give --kubeconfig or --in-cluster, not both');
  const { Connection } = await import('../../../cluster/connection.js');
  return new Connection(kubeconfig === undefined ? { from: 'in-cluster' } : { from: 'file', path: kubeconfig });
}

/** A stale cache is still ready: answering from it is better than failing every pod. */
export function cacheReadiness({ resource, confirmedAt }: Cache): Check {
  if (confirmedAt === undefined) return { ready: false, detail: `${resource}: not read yet` };
  return { ready: true, detail: `${resource}: confirmed ${Math.round((Date.now() - confirmedAt) / 1000)} s ago` };
}
