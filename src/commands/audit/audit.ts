import { isBeingDeleted } from '../../kube/activity.js';
import { staticPodUid, uidOf, type Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { hasFinished } from '../../kube/node.js';
import { isNode, ownerKey, Owners, type TopOwner } from '../../kube/owners.js';
import { appendTo, compareText } from '../../text/group.js';
import { Evictions, type OwnerEvictions } from './evictions.js';
import { expiringExemptions, type ExpiringExemption } from './expiring-exemptions.js';
import { FindingPool } from './finding-pool.js';
import { auditNamespace, type AuditedNamespace } from './namespaces.js';
import { isExcluded, type AuditContext } from './next-pods.js';
import { OwnerTally, type AuditedOwner } from './owner-tally.js';
import { PodGroup } from './pod-group.js';
import { evaluateWorkload, type EvaluatedWorkload } from './templates.js';

export interface AuditResult {
  /** Every top owner that was checked, with findings or not, by namespace and name. */
  readonly owners: readonly AuditedOwner[];
  readonly namespaces: readonly AuditedNamespace[];
  readonly evictions: readonly OwnerEvictions[];
  readonly exemptions: readonly ExpiringExemption[];
}

/** Anyone can write the annotation, but only a kubelet's mirror pod belongs to its Node. */
function isMirror(pod: JsonObject, { controller }: Identity): boolean {
  return staticPodUid(pod) !== undefined && controller !== undefined && isNode(controller);
}

/** A workload or a group of pods, under its top owner. */
interface Member {
  readonly owner: TopOwner;
  /** How many controllers are above it. Pods come last. */
  readonly depth: number;
  readonly workload?: EvaluatedWorkload;
  readonly group?: PodGroup;
}

const inReportOrder = (first: Member, second: Member): number =>
  compareText(first.owner.namespace, second.owner.namespace) ||
  compareText(first.owner.name, second.owner.name) ||
  compareText(first.owner.kind, second.owner.kind) ||
  compareText(first.owner.group, second.owner.group) ||
  first.depth - second.depth ||
  compareText(first.workload?.identity.name ?? '', second.workload?.identity.name ?? '');

/** Takes a cluster's objects one by one, all workloads before any pod. It keeps an entry for each controller, not each pod. */
export class Audit {
  readonly owners = new Owners();
  private readonly workloads = new Map<string, EvaluatedWorkload>();
  private readonly groups = new Map<string, PodGroup>();
  private readonly pool = new FindingPool();
  private readonly evictions = new Evictions();

  constructor(private readonly context: AuditContext) {}

  addWorkload(object: JsonObject, identity: Identity): void {
    this.owners.add(object, identity);
    if (isExcluded(identity.namespace ?? '', this.context)) return;
    this.workloads.set(uidOf(object), evaluateWorkload(object, identity, this.context, this.pool));
  }

  addPod(pod: JsonObject, identity: Identity): void {
    const { namespace = '', controller } = identity;
    const workload = controller && this.workloads.get(controller.uid);
    this.owners.noteKind(identity);
    this.evictions.add(pod, identity, workload?.subjects ?? []);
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
        .map(([name, own]) => auditNamespace(name, own, this.context))
        .sort((first, second) => compareText(first.name, second.name)),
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
