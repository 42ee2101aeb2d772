import type { Identity } from '../../kube/identity.js';
import { findingKey, type Finding } from '../../policy/findings.js';
import type { TopOwner } from '../owners.js';
import type { Sighting } from './forecast.js';
import type { PodGroup } from './pod-group.js';
import type { EvaluatedWorkload } from './templates.js';

/** A finding, once for its top owner. */
export interface AuditFinding extends Finding {
  /** The object that `path` is in: the owner itself, a workload that it controls, or one of its pods. */
  readonly source: Pick<Identity, 'kind' | 'name'>;
  /** The running pods that have it. */
  readonly pods: number;
  /** Whether new pods will have it. Not if only old pods do, or if another webhook mends it. */
  readonly recurs: boolean;
  readonly wouldDeny: boolean;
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
  /** What our defaults would add to the ephemeral-storage requests of its pods. */
  readonly addedBytes: bigint;
  readonly requestedBytes: bigint;
}

interface Entry extends Sighting {
  readonly source: Identity;
  readonly canDeny: boolean;
}

function auditFinding({ finding, source, pods, recurs, recursWithDefaults, canDeny }: Entry): AuditFinding {
  return {
    ...finding,
    fix: recurs || pods === 0 ? finding.fix : 'have the pods created again',
    source: { kind: source.kind, name: source.name },
    pods,
    recurs,
    wouldDeny: canDeny && recurs && finding.severity === 'error',
    mendedByDefaults: recurs && !recursWithDefaults,
  };
}

/** Merges all that was seen under one top owner. The first sighting gives the words, so add the owner's own first. */
export class OwnerTally {
  private readonly entries = new Map<string, Entry>();
  private readonly mendedByOthers = new Map<string, boolean>();
  private top: EvaluatedWorkload | undefined;
  private pods = 0;
  private addedBytes = 0n;
  private requestedBytes = 0n;

  constructor(private readonly owner: TopOwner) {}

  addWorkload(workload: EvaluatedWorkload): void {
    const { identity, sightings, harmless } = workload;
    this.top ??= workload;
    for (const sighting of sightings) this.merge(sighting, identity, true);
    for (const finding of harmless) {
      this.merge({ finding, pods: 0, recurs: true, recursWithDefaults: true }, identity, false);
    }
  }

  addPods(group: PodGroup): void {
    this.pods += group.pods;
    this.addedBytes += group.addedBytes;
    this.requestedBytes += group.requestedBytes;
    for (const sighting of group.sightings.values()) this.merge(sighting, group.identity, true);
    for (const [key, isMended] of group.mendedByOthers) {
      this.mendedByOthers.set(key, isMended && this.mendedByOthers.get(key) !== false);
    }
  }

  result(): AuditedOwner {
    const findings = [...this.entries].map(([key, entry]) =>
      auditFinding(this.mendedByOthers.get(key) === true ? { ...entry, recurs: false } : entry),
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
      addedBytes: this.addedBytes + missing * (this.top?.addedBytes ?? 0n),
      requestedBytes: this.requestedBytes,
    };
  }

  private merge(sighting: Sighting, source: Identity, canDeny: boolean): void {
    const key = findingKey(sighting.finding);
    const entry = this.entries.get(key);
    // One object may have the same fault in two templates, and each needs its own fix.
    if (entry === undefined || entry.source === source) {
      this.entries.set(entry === undefined ? key : `${key} ${sighting.finding.path}`, { ...sighting, source, canDeny });
      return;
    }
    entry.pods += sighting.pods;
    entry.recurs ||= sighting.recurs;
    entry.recursWithDefaults ||= sighting.recursWithDefaults;
  }
}
