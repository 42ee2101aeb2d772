import { Audit, type AuditResult } from '../analysis/audit/audit.js';
import { ClusterState } from '../policy/cluster-state.js';
import type { Policy } from '../policy/policy.js';
import { followControllers } from './controllers.js';
import { readState } from './read-state.js';
import type { ClusterReader } from './reader.js';
import { NAMESPACES, PODS, RESOURCE_QUOTAS } from './resources.js';
import { eachWorkload } from './workloads.js';

/** One namespace, which must exist, or with no `scope` all of them. */
async function readNamespaces(
  reader: ClusterReader,
  scope: string | undefined,
  { namespaces }: ClusterState,
): Promise<void> {
  if (scope === undefined) {
    const options = { metadataOnly: true, effect: 'their mode and defaults labels are unknown' };
    await reader.each(NAMESPACES, options, (object) => namespaces.put(object));
  } else {
    const object = await reader.namespace(scope, 'its labels, and whether it exists, are unknown');
    if (object !== undefined) namespaces.put(object);
  }
}

/** Audits one namespace, or with no `namespace` all of them. */
export async function readAudit(
  reader: ClusterReader,
  policy: Policy,
  namespace: string | undefined,
): Promise<AuditResult> {
  const cluster = new ClusterState();
  await Promise.all([readNamespaces(reader, namespace, cluster), readState(reader, namespace, cluster)]);
  const audit = new Audit({ policy, now: Date.now(), cluster }, namespace);
  await Promise.all([
    reader.each(
      RESOURCE_QUOTAS,
      { namespace, effect: 'defaults are not weighed against quotas' },
      audit.addQuota.bind(audit),
    ),
    eachWorkload(
      reader,
      policy.catalog.kinds,
      { namespace, effect: 'their templates are not judged' },
      audit.addWorkload.bind(audit),
    ),
  ]);
  await reader.each(PODS, { namespace, effect: 'running and evicted pods are missing' }, audit.addPod.bind(audit));
  await followControllers(reader, audit.owners, {
    catalog: policy.catalog,
    namespace,
    wanted: () => audit.owners.controllerKinds.filter((kind) => !policy.catalog.knows(kind)),
  });
  return audit.result();
}
