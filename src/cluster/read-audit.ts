import { Audit, type AuditResult } from '../analysis/audit/audit.js';
import { readNamespaceLabels, type NamespaceLabels } from '../policy/modes.js';
import type { Policy } from '../policy/policy.js';
import { followControllers } from './controllers.js';
import type { ClusterReader } from './reader.js';
import { NAMESPACES, PODS, RESOURCE_QUOTAS } from './resources.js';
import { readSurroundings } from './read-state.js';
import { eachWorkload } from './workloads.js';

/** Our labels on one namespace, which must exist, or with no `scope` on all of them. */
async function readLabelsOf(reader: ClusterReader, scope: string | undefined): Promise<Map<string, NamespaceLabels>> {
  const labels = new Map<string, NamespaceLabels>();
  if (scope === undefined) {
    const options = { metadataOnly: true, effect: 'their mode and defaults labels are unknown' };
    await reader.each(NAMESPACES, options, (object, { name }) => labels.set(name, readNamespaceLabels(object)));
  } else {
    const object = await reader.namespace(scope, 'its labels, and whether it exists, are unknown');
    if (object !== undefined) labels.set(scope, readNamespaceLabels(object));
  }
  return labels;
}

/** Audits one namespace, or with no `namespace` all of them. */
export async function readAudit(
  reader: ClusterReader,
  policy: Policy,
  namespace: string | undefined,
): Promise<AuditResult> {
  const [labels, surroundings] = await Promise.all([
    readLabelsOf(reader, namespace),
    readSurroundings(reader, namespace),
  ]);
  const audit = new Audit({ policy, now: Date.now(), labels, surroundings }, namespace);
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
