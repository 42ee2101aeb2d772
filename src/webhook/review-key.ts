// The API server shows a webhook no credentials, so any pod could post a review that names another team's workload.
// The path is the one thing that only the API server knows.
import type { NamespaceState } from '../policy/cluster-state.js';
import { isSecret } from '../service/secret.js';
import type { ServerContext } from './admission/context.js';

const unmeasured = (namespace: NamespaceState): NamespaceState => ({
  ...namespace,
  usage: new Map(),
  quotas: undefined,
});

/** A review without the key is still answered, as if there were no monitor. So a change of key fails no pod. */
export function contextForKey(context: ServerContext, key: string | undefined, offered = ''): ServerContext {
  if (key === undefined || isSecret(offered, key)) return context;
  const { cluster } = context;
  const { state, unread } = cluster;
  return { ...context, cluster: { state, unread, in: async (name) => unmeasured(await cluster.in(name)) } };
}
