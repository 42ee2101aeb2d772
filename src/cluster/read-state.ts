import { asString } from '../kube/json.js';
import { parseVersion, type KubernetesVersion } from '../kube/version.js';
import { ClusterState } from '../policy/cluster-state.js';
import type { Connection } from './connection.js';
import type { ClusterReader } from './reader.js';
import { LIMIT_RANGES, RUNTIME_CLASSES } from './resources.js';

/** The API server's version. Undefined if it gives none that can be read. */
export async function readVersion(connection: Connection): Promise<KubernetesVersion | undefined> {
  const reply = await connection.call('/version').catch(() => undefined);
  return parseVersion(asString(reply?.gitVersion) ?? '');
}

/** Adds the version, the RuntimeClasses and the LimitRanges of one namespace, or with no `scope` of all. */
export async function readState(
  reader: ClusterReader,
  scope: string | undefined,
  state = new ClusterState(),
): Promise<ClusterState> {
  const { limitRanges, runtimeClasses } = state;
  const effect = 'their overhead and scheduling are not counted';
  [state.version, runtimeClasses.onMiss] = await Promise.all([
    readVersion(reader.connection),
    // Few pods name one, so a list that fails is a gap only once a pod does.
    reader.eachIfNeeded(RUNTIME_CLASSES, { effect }, (object) => runtimeClasses.put(object)),
    reader.each(LIMIT_RANGES, { namespace: scope, effect: 'their defaults are not counted' }, (object) =>
      limitRanges.put(object),
    ),
  ]);
  return state;
}
