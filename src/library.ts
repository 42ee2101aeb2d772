import { explainPod, type Footprint } from './commands/explain/footprint.js';
import { withAutopilotLimits } from './kube/autopilot.js';
import { identityOf } from './kube/identity.js';
import { formatPath, isObject, type JsonObject } from './kube/json.js';
import type { CoreResource } from './kube/resources.js';
import { isDaemon } from './kube/workloads.js';
import { ClusterState } from './policy/cluster-state.js';
import type { PatchOperation } from './policy/defaults/patch.js';
import { dryRun, type DryRun } from './policy/dry-run.js';
import { patchOf, versionIn } from './policy/pipeline.js';
import { Policy } from './policy/policy.js';
import type { Severity } from './policy/rule.js';
import type { RuleName } from './policy/rules/index.js';
import { UserError } from './text/errors.js';
import { quote } from './text/escape.js';

export interface Options {
  /** From `parsePolicy` or `loadPolicyFile`. Default: the built-in policy. */
  readonly policy?: Policy | undefined;
  /** For the objects that name none. Default: `default`. */
  readonly namespace?: string | undefined;
  /** As if defaults were enabled, whatever the policy and the namespace's label say. */
  readonly defaults?: boolean | undefined;
  /** The cluster's Namespaces, LimitRanges and RuntimeClasses. Objects of other kinds are ignored. */
  readonly cluster?: readonly object[] | undefined;
  /** For exemptions that expire. Default: the present. */
  readonly now?: Date | undefined;
}

/** Something that the API server would refuse. */
export interface Problem {
  /** From the object's root, as in `spec.volumes[0].emptyDir.sizeLimit`. The field itself may be missing. */
  readonly path: string;
  readonly message: string;
  readonly fix: string;
}

export interface Finding extends Problem {
  readonly rule: RuleName;
  readonly severity: Severity;
  /** The name of the container or volume, if it is about one. */
  readonly subject: string | null;
  readonly resource: CoreResource | null;
}

export interface Verdict {
  /** False if the object is invalid, holds no pod that the policy knows of, or is in an excluded namespace. */
  readonly judged: boolean;
  readonly findings: Finding[];
  readonly problems: Problem[];
}

const BUILT_IN_POLICY = new Policy();

function asKubernetesObject(value: unknown): JsonObject {
  if (!isObject(value) || typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') {
    throw new UserError('expected a parsed Kubernetes object with an apiVersion and a kind');
  }
  if (Array.isArray(value.items)) throw new UserError(`${quote(value.kind)} is a list; pass each of its items`);
  return value;
}

function problemsOf({ problems }: DryRun): Problem[] {
  return problems.map(({ field, message, fix }) => ({ path: formatPath(field), message, fix }));
}

function requireSound(admission: DryRun): void {
  if (admission.isSound) return;
  const lines = problemsOf(admission).map(({ path, message, fix }) => `${path}: ${message}; ${fix}`);
  throw new UserError(lines.join('\n'));
}

function admit(value: object, options: Options): DryRun & { object: JsonObject } {
  const { policy = BUILT_IN_POLICY, namespace: fallback = 'default', now = new Date() } = options;
  if (!(policy instanceof Policy)) throw new UserError('the policy must come from parsePolicy or loadPolicyFile');
  const cluster = new ClusterState();
  const tryOut = (object: JsonObject): DryRun => {
    const identity = identityOf(object);
    const namespace = cluster.in(identity.namespace ?? fallback);
    return dryRun(object, identity, {
      policy,
      namespace,
      now: now.getTime(),
      defaults: options.defaults === true || undefined,
    });
  };
  for (const member of (options.cluster ?? []).map(asKubernetesObject)) {
    if (cluster.add(member, fallback)) requireSound(tryOut(member));
  }
  const object = asKubernetesObject(value);
  return { ...tryOut(object), object };
}

/** The findings for a Pod or workload, as `check` reports them: whatever the mode. */
export function evaluate(object: object, options: Options = {}): Verdict {
  const admission = admit(object, options);
  const { evaluation, isSound, context } = admission;
  const judged = isSound && evaluation.pods.length > 0 && !context.policy.excludes(context.namespace.name);
  const findings = (judged ? evaluation.findings : []).map(
    ({ rule, severity, subject = null, resource = null, path, message, fix }) => ({
      rule,
      severity,
      subject,
      resource,
      path,
      message,
      fix,
    }),
  );
  return { judged, findings, problems: problemsOf(admission) };
}

/** The footprint of each pod spec in the object, as `explain -o json` prints it. Throws a UserError if it is invalid. */
export function footprints(object: object, options: Options = {}): Footprint[] {
  const admission = admit(object, options);
  requireSound(admission);
  const { evaluation, context } = admission;
  const named = { ...evaluation.identity, namespace: context.namespace.name };
  return evaluation.pods.map((pod) =>
    explainPod(
      named,
      { footprint: withAutopilotLimits(pod.footprint, isDaemon(named)) },
      { kubelet: versionIn(context) },
    ),
  );
}

/** The JSON Patch that adds the policy's defaults, enabled or not. Throws a UserError if the object is invalid. */
export function defaultsPatch(object: object, options: Omit<Options, 'defaults'> = {}): PatchOperation[] {
  const admission = admit(object, { ...options, defaults: true });
  requireSound(admission);
  return patchOf(admission.object, admission.context);
}
