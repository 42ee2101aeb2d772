import { readState } from '../../cluster/read-state.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NODES, RESOURCE_QUOTAS } from '../../cluster/resources.js';
import { historyKey } from '../../cluster/stored-usage.js';
import { eachWorkload } from '../../cluster/workloads.js';
import { uidOf, type Identity } from '../../kube/identity.js';
import { valueAt, type JsonObject } from '../../kube/json.js';
import { readNode, type Node } from '../../kube/node.js';
import { ownerKey } from '../../kube/owners.js';
import { readPlacedPod } from '../../kube/placed-pod.js';
import type { ClusterState } from '../../policy/cluster-state.js';
import type { Policy } from '../../policy/policy.js';
import { appendTo } from '../../text/group.js';
import type { UsageRecord } from '../../usage/format.js';
import { QuotaRoom } from './quota-room.js';
import { recommend, type WorkloadState } from './recommendation.js';
import type { Advice } from './report/advice.js';
import type { SizingOptions, TemplateRevision } from './sizing-basis.js';
import type { UsageHistory, WorkloadUsage } from './usage-history.js';

interface AdviceOptions extends SizingOptions {
  /** Undefined for all. */
  readonly namespace: string | undefined;
  readonly policy: Policy;
  /** The histories in which to look for workloads that have no pod now, such as a CronJob between runs. */
  readonly stored: ReadonlyMap<string, UsageRecord>;
}

const REVISION_KINDS = [
  { kind: 'ReplicaSet', owners: ['Deployment', 'Rollout'], spec: ['spec', 'template', 'spec'] },
  { kind: 'ControllerRevision', owners: ['StatefulSet', 'DaemonSet'], spec: ['data', 'spec', 'template', 'spec'] },
];

/** By the UID of their owner. They only help to spot a leak, so a list that fails is no gap. */
async function readRevisions(
  reader: ClusterReader,
  usages: readonly WorkloadUsage[],
  namespace: string | undefined,
): Promise<Map<string, TemplateRevision[]>> {
  const revisions = new Map<string, TemplateRevision[]>();
  const uids = new Set(usages.map(({ workload }) => workload.uid));
  for (const { kind, owners, spec } of REVISION_KINDS) {
    if (!usages.some(({ workload }) => owners.includes(workload.kind))) continue;
    const type = { group: 'apps', version: 'v1', kind, resource: `${kind.toLowerCase()}s` };
    await reader.each(type, { namespace, effect: undefined }, (object, { controller }) => {
      if (controller === undefined || !uids.has(controller.uid)) return;
      const { footprint, created } = readPlacedPod({ metadata: object.metadata, spec: valueAt(object, spec) });
      appendTo(revisions, controller.uid, { footprint, created: Date.parse(created) });
    });
  }
  return revisions;
}

/** The top owners by `ownerKey`. It adds to `history` those that the monitor knows, and that have no pod now. */
async function readWorkloads(
  reader: ClusterReader,
  history: UsageHistory,
  { namespace, policy, stored }: AdviceOptions,
): Promise<Map<string, JsonObject>> {
  const owners = history.results().map(({ workload }) => workload);
  const wanted = new Set(owners.map(ownerKey));
  const names = new Set([
    ...owners.map(({ kind }) => kind),
    ...Array.from(stored.values(), ({ workload }) => workload.split('/')[0]),
  ]);
  const objects = new Map<string, JsonObject>();
  const visit = (object: JsonObject, identity: Identity): void => {
    const workload = { ...identity, namespace: identity.namespace ?? '', uid: uidOf(object) };
    const record = stored.get(historyKey(workload.namespace, `${workload.kind}/${workload.name}`));
    const [template] = policy.catalog.podSpecs(identity, object);
    if (!wanted.has(ownerKey(workload))) {
      if (record === undefined || template === undefined || identity.controller !== undefined) return;
      history.addIdle(workload, readPlacedPod({ spec: template.spec }), record, Date.now());
    }
    objects.set(ownerKey(workload), object);
  };
  const kinds = policy.catalog.kinds.filter(({ kind }) => names.has(kind));
  await eachWorkload(reader, kinds, { namespace, effect: 'they get no patch' }, visit);
  return objects;
}

/** Reads what a proposal must fit, and makes one for each workload in `history`. `state` has the namespaces' labels. */
export async function adviseOn(
  reader: ClusterReader,
  history: UsageHistory,
  state: ClusterState,
  options: AdviceOptions,
): Promise<Pick<Advice, 'recommendations' | 'nodesChecked'>> {
  const { namespace, policy } = options;
  const objects = await readWorkloads(reader, history, options);
  const usages = history.results();
  if (usages.length === 0) return { recommendations: [], nodesChecked: true };

  const nodes: Node[] = [];
  const quotas = new Map<string, JsonObject[]>();
  const [revisions, nodesChecked] = await Promise.all([
    readRevisions(reader, usages, namespace),
    reader.each(NODES, { effect: undefined }, (object) => nodes.push(readNode(object))),
    reader.each(RESOURCE_QUOTAS, { namespace, effect: 'the requests may not fit in them' }, (object, identity) =>
      appendTo(quotas, identity.namespace ?? '', object),
    ),
    readState(reader, namespace, state),
  ]);
  const rooms = new Map(Array.from(quotas, ([name, list]) => [name, new QuotaRoom(list)]));
  const now = Date.now();
  const recommendations = usages.map((usage) => {
    const { workload } = usage;
    const workloadState: WorkloadState = {
      object: objects.get(ownerKey(workload)),
      revisions: revisions.get(workload.uid) ?? [],
      nodes: nodesChecked ? nodes : undefined,
      quotas: rooms.get(workload.namespace) ?? new QuotaRoom([]),
      context: { policy, namespace: state.in(workload.namespace), stage: 'decoded', now },
    };
    return recommend(usage, workloadState, options);
  });
  return { recommendations, nodesChecked };
}
