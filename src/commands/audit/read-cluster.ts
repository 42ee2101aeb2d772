import { followControllers } from '../../cluster/controllers.js';
import { eachPodAndEviction, readEvictedEvents } from '../../cluster/evicted-pods.js';
import { readNamespaces, readState } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { eachWorkload } from '../../cluster/workloads.js';
import type { GroupKind } from '../../kube/workloads.js';
import { ClusterState } from '../../policy/cluster-state.js';
import { Audit, type AuditResult } from './audit.js';
import type { AuditContext } from './next-pods.js';

export type AuditTarget = Omit<AuditContext, 'now' | 'cluster'>;

export async function readAudit(reader: ClusterReader, target: AuditTarget): Promise<AuditResult> {
  const { scope: namespace, policy } = target;
  const { catalog } = policy;
  const cluster = new ClusterState(Date.now);
  const unlabelled =
    namespace === undefined
      ? 'their mode and defaults labels are unknown'
      : 'its labels, and whether it exists, are unknown';
  const [events] = await Promise.all([
    readEvictedEvents(reader, namespace),
    readNamespaces(reader, namespace, cluster, unlabelled),
    readState(reader, namespace, cluster, {
      usage: 'requests and limits are not compared with measured use',
      quotas: 'defaults are not compared with quotas',
    }),
  ]);
  const audit = new Audit({ ...target, now: Date.now(), cluster });
  const workloads = { namespace, effect: 'their templates are not checked' };
  await eachWorkload(reader, catalog.kinds, workloads, audit.addWorkload.bind(audit));
  const pods = { namespace, effect: 'running and evicted pods are missing' };
  await eachPodAndEviction(reader, events, pods, audit.addPod.bind(audit));
  const wanted = (): GroupKind[] => audit.owners.controllerKinds.filter((kind) => !catalog.knows(kind));
  await followControllers(reader, audit.owners, { catalog, namespace, wanted });
  return audit.result();
}
