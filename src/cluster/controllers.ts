import type { Identity } from '../kube/identity.js';
import { Owners } from '../kube/owners.js';
import { kindKey, type GroupKind, type WorkloadCatalog } from '../kube/workloads.js';
import type { ClusterReader } from './reader.js';
import { resourceOf } from './workloads.js';

interface Search {
  readonly catalog: WorkloadCatalog;
  /** Undefined for all. */
  readonly namespace: string | undefined;
  /** The kinds to list. It is asked again after each round, as the objects that were added name more. */
  readonly wanted: () => readonly GroupKind[];
}

/**
 * Extends the chains of controllers, also through those that hold no pod template, such as a Knative Revision. Our role
 * cannot name such kinds, so where one may not be listed its chain ends there, and that is no gap.
 */
export async function followControllers(
  reader: ClusterReader,
  owners: Owners,
  { catalog, namespace, wanted }: Search,
): Promise<void> {
  const list = async (kind: GroupKind): Promise<void> => {
    const known = catalog.find(kind);
    const type = await (known === undefined ? reader.served(kind) : resourceOf(reader, known));
    if (type === undefined) return;
    const effect = known && 'their pods are not traced to the top owner';
    await reader.each(type, { namespace, metadataOnly: true, effect }, owners.add.bind(owners));
  };
  const listed = new Set<string>();
  for (;;) {
    const fresh = new Map(wanted().flatMap((kind) => (listed.has(kindKey(kind)) ? [] : [[kindKey(kind), kind]])));
    if (fresh.size === 0) return;
    for (const key of fresh.keys()) listed.add(key);
    await Promise.all(Array.from(fresh.values(), list));
  }
}

/** The owners above these pods. Only the kinds that turn up on the way are listed, and only their metadata. */
export async function readOwnersOf(
  reader: ClusterReader,
  pods: readonly Identity[],
  catalog: WorkloadCatalog,
  namespace: string | undefined,
): Promise<Owners> {
  const owners = new Owners();
  const wanted = (): GroupKind[] => pods.flatMap((pod) => owners.chainOf(pod));
  await followControllers(reader, owners, { catalog, namespace, wanted });
  return owners;
}
