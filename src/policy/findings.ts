import type { Footprint } from '../kube/footprint.js';
import type { Identity } from '../kube/identity.js';
import { formatPath, type FieldPath, type JsonObject } from '../kube/json.js';
import type { CoreResource } from '../kube/resources.js';
import type { NamespacePolicy } from './policy.js';
import {
  isContainer,
  type Cause,
  type Rule,
  type RuleName,
  type Severity,
  type Subject,
  type Violation,
} from './rule.js';

export interface Finding {
  readonly rule: RuleName;
  readonly severity: Severity;
  /** The name of the container or volume, if it is about one. */
  readonly subject: string | undefined;
  readonly subjectKind: 'container' | 'volume' | undefined;
  readonly resource: CoreResource | undefined;
  /** From the object's root, as text: `spec.volumes[0].emptyDir.sizeLimit`. The field itself may be missing. */
  readonly path: string;
  /** The same path as keys and indexes. */
  readonly field: FieldPath;
  readonly message: string;
  readonly fix: string;
}

/** All that a verdict depends on, apart from the pod. */
export interface Case {
  readonly identity: Identity;
  readonly object: JsonObject;
  readonly policy: NamespacePolicy;
  /** Milliseconds since the epoch, for exemptions that expire. */
  readonly now: number;
}

interface RuleResult {
  readonly rule: Rule;
  readonly severity: Severity;
  readonly violations: readonly Violation[];
}

/** What makes a finding the same one in two versions of an object. The path is no part of it. */
export function findingKey({ rule, subjectKind, subject, resource }: Finding): string {
  return `${rule} ${resource ?? ''} ${subjectKind ?? ''} ${subject ?? ''}`;
}

/** A warning never hides an error, or lowering one rule's severity would switch another off. */
function unsuperseded({ rule, severity, violations }: RuleResult, all: readonly RuleResult[]): readonly Violation[] {
  const superseding = all.filter(
    (other) =>
      rule.supersededBy?.includes(other.rule.name) === true && (other.severity === 'error' || severity === 'warning'),
  );
  if (superseding.length === 0) return violations;
  const blamed = new Set(superseding.flatMap((other) => other.violations.flatMap(({ blames }) => blames ?? [])));
  blamed.delete(undefined);
  // Many violations can share one long list of causes, which is then searched once.
  const searched = new Map<readonly Cause[], boolean>();
  return violations.filter(({ restsOn }) => {
    if (restsOn === undefined) return true;
    const isBlamed = searched.get(restsOn) ?? restsOn.some((cause) => blamed.has(cause));
    searched.set(restsOn, isBlamed);
    return !isBlamed;
  });
}

function kindOf(subject: Subject | undefined): Finding['subjectKind'] {
  if (subject === undefined) return undefined;
  return isContainer(subject) ? 'container' : 'volume';
}

/** Runs the rules on one pod, then applies exemptions, then drops what a finding of another rule already explains. */
export function judge(footprint: Footprint, { identity, object, policy, now }: Case): Finding[] {
  const input = { footprint, identity, object, maximum: policy.maximum, logBudget: policy.kubelet.logBudget };
  const results: RuleResult[] = [];
  for (const { rule, severity } of policy.activeRules) {
    let violations = rule.check(input);
    if (violations.length === 0) continue;
    for (const exemption of policy.exemptions) {
      if (now >= exemption.endsAt) continue;
      violations = violations.filter(({ subject }) => !exemption.covers(rule.name, subject, footprint));
    }
    results.push({ rule, severity, violations });
  }

  const findings: Finding[] = [];
  for (const result of results) {
    for (const { subject, resource, field, message, fix } of unsuperseded(result, results)) {
      findings.push({
        rule: result.rule.name,
        severity: result.severity,
        subject: subject?.name,
        subjectKind: kindOf(subject),
        resource,
        path: formatPath(field),
        field,
        message,
        fix,
      });
    }
  }
  return findings;
}
