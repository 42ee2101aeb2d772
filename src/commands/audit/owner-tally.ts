import type { Identity } from '../../kube/identity.js';
import type { TopOwner } from '../../kube/owners.js';
import type { RuleFinding } from '../../policy/findings.js';
import type { Occurrence } from './next-pods.js';
import { mergeExposures, type Exposure, type PodGroup } from './pod-group.js';
import type { EvaluatedWorkload } from './templates.js';

/** A finding, once for its top owner. */
export interface AuditFinding {
  readonly finding: RuleFinding;
  /** The object that its `path` is in: the owner itself, a workload that it controls, or one of its pods. */
  readonly source: Pick<Identity, 'kind' | 'name'>;
  /** The running pods that have it. */
  readonly pods: number;
  /** Whether new pods will have it. Not if only old pods do, or if another webhook fixes it. */
  readonly recurs: boolean;
  readonly wouldDeny: boolean;
  /** The workloads whose new pods will have it, named as admission sees them. */
  readonly deniedWorkloads: readonly string[];
  /** Whether it would go away if the namespace had defaults enabled. */
  readonly mendedByDefaults: boolean;
}

export interface AuditedOwner {
  readonly owner: TopOwner;
  readonly pods: number;
  readonly findings: readonly AuditFinding[];
  /** Whether `enforce` would deny some of its new pods. */
  readonly wouldDeny: boolean;
  /** Whether it would deny none of them if defaults were enabled. */
  readonly mendedByDefaults: boolean;
  /** How many findings exemptions hide. */
  readonly exempted: number;
  /** What our defaults would add to the ephemeral-storage requests of its pods. */
  readonly addedBytes: bigint;
  readonly requestedBytes: bigint;
  readonly exposed: Exposure | undefined;
}

interface MergedOccurrence extends Occurrence {
  readonly source: Identity;
  /** Empty if it cannot deny a pod. */
  workloads: readonly string[];
}

function auditFinding({
  finding,
  source,
  pods,
  recurs,
  recursWithDefaults,
  workloads,
}: MergedOccurrence): AuditFinding {
  return {
    finding,
    source,
    pods,
    recurs,
    wouldDeny: workloads.length > 0 && recurs && finding.severity === 'error',
    deniedWorkloads: workloads,
    mendedByDefaults: recurs && !recursWithDefaults,
  };
}

/** Merges all that was seen under one top owner. The first occurrence gives the words, so add the owner's own first. */
export class OwnerTally {
  private readonly entries = new Map<string, MergedOccurrence>();
  private readonly fixedByOthers = new Map<string, boolean>();
  private readonly exempted = new Set<string>();
  private top: EvaluatedWorkload | undefined;
  private pods = 0;
  private addedBytes = 0n;
  private requestedBytes = 0n;
  private exposed: Exposure | undefined;

  constructor(private readonly owner: TopOwner) {}

  addWorkload(workload: EvaluatedWorkload): void {
    const { identity, name, occurrences, harmless } = workload;
    for (const key of workload.exempted) this.exempted.add(key);
    this.top ??= workload;
    for (const occurrence of occurrences) this.merge(occurrence, identity, name);
    for (const finding of harmless) {
      this.merge({ finding, pods: 0, recurs: true, recursWithDefaults: true }, identity, undefined);
    }
  }

  addPods(group: PodGroup): void {
    this.pods += group.pods;
    this.addedBytes += group.addedBytes;
    this.requestedBytes += group.requestedBytes;
    this.exposed = mergeExposures(this.exposed, group.exposed);
    for (const occurrence of group.occurrences.values()) this.merge(occurrence, group.identity, group.name);
    for (const key of group.exempted ?? []) this.exempted.add(key);
    for (const [key, isFixed] of group.fixedByOthers ?? []) {
      this.fixedByOthers.set(key, isFixed && this.fixedByOthers.get(key) !== false);
    }
  }

  result(): AuditedOwner {
    const findings = [...this.entries].map(([key, entry]) =>
      auditFinding(this.fixedByOthers.get(key) === true ? { ...entry, recurs: false } : entry),
    );
    const denying = findings.filter(({ wouldDeny }) => wouldDeny);
    // Replicas that are wanted and missing, perhaps because they are being denied, will take their share too.
    const missing = BigInt(Math.max(0, Math.trunc(this.top?.replicas ?? 0) - this.pods));
    return {
      owner: this.owner,
      pods: this.pods,
      findings,
      wouldDeny: denying.length > 0,
      mendedByDefaults: denying.length > 0 && denying.every(({ mendedByDefaults }) => mendedByDefaults),
      exempted: this.exempted.size,
      addedBytes: this.addedBytes + missing * (this.top?.addedBytes ?? 0n),
      requestedBytes: this.requestedBytes,
      exposed: this.exposed,
    };
  }

  private merge(occurrence: Occurrence, source: Identity, workload: string | undefined): void {
    const workloads = workload !== undefined && occurrence.recurs ? [workload] : [];
    const { key } = occurrence.finding;
    const entry = this.entries.get(key);
    // One object may have the same fault in two templates, and each needs its own fix.
    if (entry === undefined || entry.source === source) {
      this.entries.set(entry === undefined ? key : `${key} ${occurrence.finding.path}`, {
        ...occurrence,
        source,
        workloads,
      });
      return;
    }
    entry.workloads = entry.workloads.concat(workloads.filter((name) => !entry.workloads.includes(name)));
    entry.pods += occurrence.pods;
    entry.recurs ||= occurrence.recurs;
    entry.recursWithDefaults ||= occurrence.recursWithDefaults;
  }
}
