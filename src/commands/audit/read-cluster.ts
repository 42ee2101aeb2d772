import { followControllers } from '../../cluster/controllers.js';
import { readState } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NAMESPACES, PODS, RESOURCE_QUOTAS } from '../../cluster/resources.js';
import { eachStoredUsage } from '../../cluster/stored-usage.js';
import { eachWorkload } from '../../cluster/workloads.js';
import type { GroupKind } from '../../kube/workloads.js';
import { ClusterState } from '../../policy/cluster-state.js';
import { Audit, type AuditResult } from './audit.js';
import type { AuditContext } from './next-pods.js';

export type AuditTarget = Omit<AuditContext, 'now' | 'cluster'>;

/** One namespace, which must exist, or with no `scope` all of them. */
async function readNamespaces(reader: ClusterReader, scope: string | undefined, state: ClusterState): Promise<void> {
  if (scope === undefined) {
    const options = { metadataOnly: true, effect: 'their mode and defaults labels are unknown' };
    await reader.each(NAMESPACES, options, (object) => state.namespaces.put(object));
  } else {
    const object = await reader.namespace(scope, 'its labels, and whether it exists, are unknown');
    if (object !== undefined) state.namespaces.put(object);
  }
}

export async function readAudit(reader: ClusterReader, target: AuditTarget): Promise<AuditResult> {
  const { scope: namespace, policy } = target;
  const { catalog } = policy;
  const cluster = new ClusterState(Date.now);
  const usage = { namespace, effect: 'requests and limits are not compared with measured use' };
  await Promise.all([
    readNamespaces(reader, namespace, cluster),
    readState(reader, namespace, cluster),
    eachStoredUsage(reader, usage, (object) => cluster.usage.put(object)),
  ]);
  const audit = new Audit({ ...target, now: Date.now(), cluster });
  const quotas = { namespace, effect: 'defaults are not compared with quotas' };
  const workloads = { namespace, effect: 'their templates are not checked' };
  await Promise.all([
    reader.each(RESOURCE_QUOTAS, quotas, audit.addQuota.bind(audit)),
    eachWorkload(reader, catalog.kinds, workloads, audit.addWorkload.bind(audit)),
  ]);
  await reader.each(PODS, { namespace, effect: 'running and evicted pods are missing' }, audit.addPod.bind(audit));
  const wanted = (): GroupKind[] => audit.owners.controllerKinds.filter((kind) => !catalog.knows(kind));
  await followControllers(reader, audit.owners, { catalog, namespace, wanted });
  return audit.result();
}
