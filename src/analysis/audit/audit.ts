import { isBeingDeleted } from '../../kube/activity.js';
import { MIRROR_ANNOTATION, type Identity } from '../../kube/identity.js';
import { valueAt, type JsonObject } from '../../kube/json.js';
import { hasFinished } from '../../kube/node.js';
import { isNode, ownerKey, Owners, uidOf } from '../owners.js';
import { evictionCause } from './eviction-cause.js';
import { Evictions, type Eviction } from './evictions.js';
import { expiringExemptions, type ExpiringExemption } from './expiring-exemptions.js';
import { isExcluded, type AuditContext } from './forecast.js';
import { auditNamespace, type AuditedNamespace } from './namespaces.js';
import { OwnerTally, type AuditedOwner } from './owner-tally.js';
import { PodGroup } from './pod-group.js';
import { evaluateWorkload, type EvaluatedWorkload } from './templates.js';

export interface AuditResult {
  /** Every top owner that was checked, with findings or not, by namespace and name. */
  readonly owners: readonly AuditedOwner[];
  readonly namespaces: readonly AuditedNamespace[];
  readonly evictions: readonly Eviction[];
  readonly exemptions: readonly ExpiringExemption[];
}

/** Anyone can write the annotation, but only a kubelet's mirror pod belongs to its Node. */
function isMirror(pod: JsonObject, { controller }: Identity): boolean {
  const isMarked = valueAt(pod, ['metadata', 'annotations', MIRROR_ANNOTATION]) !== undefined;
  return isMarked && controller !== undefined && isNode(controller);
}

function appendTo<Item>(lists: Map<string, Item[]>, key: string, item: Item): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}

const compare = (first: string, second: string): number => (first < second ? -1 : Number(first > second));

/** Takes a cluster's objects one by one, all workloads before any pod. It keeps an entry for each controller, not each pod. */
export class Audit {
  readonly owners = new Owners();
  private readonly workloads = new Map<string, EvaluatedWorkload>();
  private readonly groups = new Map<string, PodGroup>();
  private readonly quotas = new Map<string, JsonObject[]>();
  private readonly evictions = new Evictions();

  constructor(private readonly context: AuditContext) {}

  addQuota(quota: JsonObject, { namespace = '' }: Identity): void {
    appendTo(this.quotas, namespace, quota);
  }

  addWorkload(object: JsonObject, identity: Identity): void {
    this.owners.add(object, identity);
    if (isExcluded(identity.namespace ?? '', this.context)) return;
    this.workloads.set(uidOf(object), evaluateWorkload(object, identity, this.context));
  }

  addPod(pod: JsonObject, identity: Identity): void {
    const { namespace = '', controller } = identity;
    const workload = controller && this.workloads.get(controller.uid);
    this.owners.noteKind(identity);
    const cause = evictionCause(pod, workload?.subjects ?? []);
    if (cause !== undefined) this.evictions.add(pod, identity, cause);
    if (hasFinished(pod) || isBeingDeleted(pod) || isMirror(pod, identity) || isExcluded(namespace, this.context))
      return;

    const key = controller === undefined || isNode(controller) ? uidOf(pod) : `${namespace}/${controller.uid}`;
    const group = this.groups.get(key) ?? new PodGroup(identity, workload);
    this.groups.set(key, group);
    group.add(pod, identity, this.context);
  }

  result(): AuditResult {
    const { cluster, scope } = this.context;
    const owners = this.byTopOwner();
    const byNamespace = new Map<string, AuditedOwner[]>();
    for (const name of scope === undefined ? cluster.namespaces.all.keys() : [scope]) byNamespace.set(name, []);
    for (const audited of owners) appendTo(byNamespace, audited.owner.namespace, audited);
    return {
      owners,
      namespaces: [...byNamespace]
        .map(([name, own]) => auditNamespace(name, own, this.quotas.get(name) ?? [], this.context))
        .sort((first, second) => compare(first.name, second.name)),
      evictions: this.evictions.result(this.owners),
      exemptions: expiringExemptions(this.context),
    };
  }

  private byTopOwner(): AuditedOwner[] {
    const tallies = new Map<string, OwnerTally>();
    const tallyOf = (uid: string, identity: Identity): OwnerTally => {
      const owner = this.owners.topOfUid(uid, identity);
      const tally = tallies.get(ownerKey(owner)) ?? new OwnerTally(owner);
      tallies.set(ownerKey(owner), tally);
      return tally;
    };
    const workloads = [...this.workloads]
      .filter(([, { retired, harmless, exempted }]) => !retired || harmless.length + exempted.length > 0)
      .map(([uid, workload]) => ({ uid, workload, depth: this.owners.chainOf(workload.identity).length }))
      .sort(
        (first, second) =>
          first.depth - second.depth || compare(first.workload.identity.name, second.workload.identity.name),
      );
    for (const { uid, workload } of workloads) tallyOf(uid, workload.identity).addWorkload(workload);
    for (const [key, group] of this.groups) tallyOf(key, group.identity).addPods(group);
    return [...tallies.values()]
      .map((tally) => tally.result())
      .sort(
        ({ owner: first }, { owner: second }) =>
          compare(first.namespace, second.namespace) ||
          compare(first.name, second.name) ||
          compare(first.kind, second.kind),
      );
  }
}
