import { isBeingDeleted } from '../../kube/activity.js';
import { MIRROR_ANNOTATION, type Identity } from '../../kube/identity.js';
import { valueAt, type JsonObject } from '../../kube/json.js';
import { hasFinished } from '../../kube/node.js';
import { isNode, ownerKey, Owners, uidOf, type TopOwner } from '../owners.js';
import { evictionCause } from './eviction-cause.js';
import { Evictions, type Eviction } from './evictions.js';
import { expiringExemptions, type ExpiringExemption } from './expiring-exemptions.js';
import { FindingPool } from './finding-pool.js';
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

/** A workload or a group of pods, under its top owner. */
interface Member {
  readonly owner: TopOwner;
  /** How many controllers are above it. Pods come last. */
  readonly depth: number;
  readonly workload?: EvaluatedWorkload;
  readonly group?: PodGroup;
}

const inReportOrder = (first: Member, second: Member): number =>
  compare(first.owner.namespace, second.owner.namespace) ||
  compare(first.owner.name, second.owner.name) ||
  compare(first.owner.kind, second.owner.kind) ||
  compare(first.owner.group, second.owner.group) ||
  first.depth - second.depth ||
  compare(first.workload?.identity.name ?? '', second.workload?.identity.name ?? '');

/** Takes a cluster's objects one by one, all workloads before any pod. It keeps an entry for each controller, not each pod. */
export class Audit {
  readonly owners = new Owners();
  private readonly workloads = new Map<string, EvaluatedWorkload>();
  private readonly groups = new Map<string, PodGroup>();
  private readonly quotas = new Map<string, JsonObject[]>();
  private readonly pool = new FindingPool();
  private readonly evictions = new Evictions();

  constructor(private readonly context: AuditContext) {}

  addQuota(quota: JsonObject, { namespace = '' }: Identity): void {
    appendTo(this.quotas, namespace, quota);
  }

  addWorkload(object: JsonObject, identity: Identity): void {
    this.owners.add(object, identity);
    if (isExcluded(identity.namespace ?? '', this.context)) return;
    this.workloads.set(uidOf(object), evaluateWorkload(object, identity, this.context, this.pool));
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
    const group = this.groups.get(key) ?? new PodGroup(identity, workload, this.pool);
    this.groups.set(key, group);
    group.add(pod, identity, this.context);
  }

  /** Call it once: it lets go of each group of pods as it adds them up. */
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
    const members: Member[] = [];
    for (const [uid, workload] of this.workloads) {
      const { identity, retired, harmless, exempted } = workload;
      if (retired && harmless.length + exempted.length === 0) continue;
      members.push({
        owner: this.owners.topOfUid(uid, identity),
        depth: this.owners.chainOf(identity).length,
        workload,
      });
    }
    for (const [key, group] of this.groups) {
      members.push({ owner: this.owners.topOfUid(key, group.identity), depth: Number.MAX_SAFE_INTEGER, group });
    }
    this.groups.clear();
    this.workloads.clear();

    // Members are taken from the end, so that each is freed once its owner is added up.
    members.sort(inReportOrder).reverse();
    const audited: AuditedOwner[] = [];
    for (let next = members.at(-1); next !== undefined;) {
      const tally = new OwnerTally(next.owner);
      for (
        const key = ownerKey(next.owner);
        next !== undefined && ownerKey(next.owner) === key;
        next = members.at(-1)
      ) {
        if (next.workload !== undefined) tally.addWorkload(next.workload);
        if (next.group !== undefined) tally.addPods(next.group);
        members.pop();
      }
      audited.push(tally.result());
    }
    return audited;
  }
}
