import { Owners } from '../analysis/owners.js';
import type { Identity, Owner } from '../kube/identity.js';
import type { WorkloadKind } from '../kube/workloads.js';
import type { ClusterReader } from './reader.js';
import { eachWorkload } from './workloads.js';

/** The owners above these pods. Only the kinds that turn up on the way are listed, and only their metadata. */
export async function readOwnersOf(
  reader: ClusterReader,
  pods: readonly Identity[],
  known: readonly WorkloadKind[],
  namespace: string | undefined,
): Promise<Owners> {
  const owners = new Owners();
  const unlisted = new Set(known);
  let controllers: Owner[] = pods.flatMap(({ controller }) => controller ?? []);
  while (controllers.length > 0) {
    const named = new Set(controllers.map(({ group, kind }) => `${group}/${kind}`));
    const kinds = [...unlisted].filter(({ group, kind }) => named.has(`${group}/${kind}`));
    for (const kind of kinds) unlisted.delete(kind);
    const options = { namespace, metadataOnly: true, effect: 'their pods are not traced to the top owner' };
    await eachWorkload(reader, kinds, options, (object, identity) => owners.add(object, identity));
    controllers = kinds.length === 0 ? [] : pods.flatMap((pod) => owners.chainOf(pod));
  }
  return owners;
}
