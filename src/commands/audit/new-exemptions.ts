import { ownerKey, type TopOwner } from '../../kube/owners.js';
import { kindKey } from '../../kube/workloads.js';
import type { ExemptionDocument } from '../../policy/document.js';
import type { RuleName } from '../../policy/rules/index.js';
import { anyGlob } from '../../text/glob.js';
import type { AuditedOwner } from './owner-tally.js';

/** These kinds make their pods through objects that they name as they go, so the next ones need a pattern. */
const CHILD_WORKLOADS: Readonly<Record<string, readonly string[]>> = {
  'apps.openshift.io/DeploymentConfig': ['ReplicationController/NAME-*'],
  'jobset.x-k8s.io/JobSet': ['Job/NAME-*'],
  'keda.sh/ScaledJob': ['Job/NAME-*'],
  'kubeflow.org/MPIJob': ['Job/NAME-launcher'],
  'leaderworkerset.x-k8s.io/LeaderWorkerSet': ['StatefulSet/NAME', 'StatefulSet/NAME-*'],
  'ray.io/RayCronJob': ['RayCluster/NAME-*', 'Job/NAME-*'],
  'ray.io/RayJob': ['RayCluster/NAME-*', 'Job/NAME'],
  'ray.io/RayService': ['RayCluster/NAME-*'],
  'serving.knative.dev/Service': ['Deployment/NAME-*-deployment'],
};

// An ownerReference can hold any text, and a * in it would exempt other workloads too.
const isPlainName = (workload: string): boolean => /^[A-Z][A-Za-z\d]*\/[\w.:-]+$/.test(workload);

function patternsFor(owner: TopOwner, seen: readonly string[]): string[] {
  const children = (CHILD_WORKLOADS[kindKey(owner)] ?? []).map((pattern) => pattern.replace('NAME', owner.name));
  const isChild = anyGlob(children);
  return [...children, ...seen.filter((workload) => !isChild(workload))];
}

/** Gathers exemptions for the workloads whose new pods `enforce` would deny. */
export class NewExemptions {
  /** The owners whose names cannot be written in an exemption. */
  readonly unnamed = new Map<string, TopOwner>();
  private readonly groups = new Map<string, { namespace: string; rule: RuleName; workloads: Set<string> }>();

  constructor(private readonly terms: Required<Pick<ExemptionDocument, 'reason' | 'expires'>>) {}

  /** Says whether anything was new. */
  add(owners: readonly AuditedOwner[]): boolean {
    let hasGrown = false;
    for (const { owner, findings } of owners) {
      for (const {
        finding: { rule },
        deniedWorkloads,
      } of findings.filter(({ wouldDeny }) => wouldDeny)) {
        if (![`${owner.kind}/${owner.name}`, ...deniedWorkloads].every(isPlainName)) {
          this.unnamed.set(ownerKey(owner), owner);
          continue;
        }
        const key = `${owner.namespace} ${rule}`;
        const group = this.groups.get(key) ?? { namespace: owner.namespace, rule, workloads: new Set() };
        const before = group.workloads.size;
        for (const pattern of patternsFor(owner, deniedWorkloads)) group.workloads.add(pattern);
        hasGrown ||= group.workloads.size > before;
        this.groups.set(key, group);
      }
    }
    return hasGrown;
  }

  /** One for each namespace and rule, in a fixed order. */
  get documents(): ExemptionDocument[] {
    const { reason, expires } = this.terms;
    return [...this.groups]
      .sort(([first], [second]) => (first < second ? -1 : 1))
      .map(([, { namespace, rule, workloads }]) => ({
        reason,
        expires,
        namespaces: [namespace],
        rules: [rule],
        workloads: [...workloads].sort(),
      }));
  }
}
