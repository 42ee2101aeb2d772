import type { Surroundings } from '../kube/defaulting.js';
import type { Identity } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import { readLimitRange, type LimitRange } from '../kube/limit-range.js';
import type { Problem } from '../kube/pod.js';
import { readRuntimeClass, type RuntimeClass } from '../kube/runtime-class.js';
import { isStoredPod, kindKey } from '../kube/workloads.js';
import { NO_LABELS, readNamespaceLabels, type NamespaceLabels } from '../policy/modes.js';
import { ALREADY_CREATED, creationIn, evaluateObject, type Creation, type Evaluation } from '../policy/pipeline.js';
import type { Policy } from '../policy/policy.js';
import { admissionProblems, readConstraints, type Constraint } from '../kube/validation/limit-ranges.js';
import { refusalsOf } from '../kube/validation/object.js';

export interface Admission {
  readonly creation: Creation;
  readonly evaluation: Evaluation;
  /** Why the object, or its pods, would be refused. */
  readonly problems: readonly Problem[];
  /** Whether the evaluation holds. It does for a valid object, even one whose pods a LimitRange refuses. */
  readonly isSound: boolean;
}

interface DeclaredRange extends LimitRange {
  readonly constraints: readonly Constraint[];
}

/** Matches the text of every document that could declare one of the three kinds, even through escapes. */
export const MAY_DECLARE =
  /\b(?:Namespace|LimitRange|RuntimeClass)(?:List)?\b|\\(?:(?:x|u00|U0{6})[4-7]|\r|\n)|binary\s/;

/** The Namespaces, LimitRanges and RuntimeClasses in the input. As with `kubectl apply`, the last of a name wins. */
export class DeclaredCluster {
  private readonly labels = new Map<string, NamespaceLabels>();
  private readonly limitRanges = new Map<string, Map<string, DeclaredRange>>();
  private readonly runtimeClasses = new Map<string, RuntimeClass>();

  constructor(
    private readonly policy: Policy,
    private readonly forcesDefaults: boolean,
  ) {}

  /** Whether the object was of one of the three kinds. */
  add(object: JsonObject, identity: Identity, namespace: string): boolean {
    const { name } = identity;
    switch (kindKey(identity)) {
      case '/Namespace':
        this.labels.set(name, readNamespaceLabels(object));
        return true;
      case '/LimitRange': {
        const ranges = this.limitRanges.get(namespace) ?? new Map<string, DeclaredRange>();
        ranges.set(name, { ...readLimitRange(object), constraints: readConstraints(object, name) });
        this.limitRanges.set(namespace, ranges);
        return true;
      }
      case 'node.k8s.io/RuntimeClass':
        this.runtimeClasses.set(name, readRuntimeClass(object));
        return true;
      default:
        return false;
    }
  }

  declaresNamespace(name: string): boolean {
    return this.labels.has(name);
  }

  creationIn(namespace: string): Creation {
    const surroundings: Surroundings = {
      limitRanges: this.rangesIn(namespace),
      runtimeClass: (name) => this.runtimeClasses.get(name),
    };
    const labels = this.labels.get(namespace) ?? NO_LABELS;
    return creationIn({ namespace, labels, surroundings }, this.policy, this.forcesDefaults);
  }

  /** What would become of the object if it were applied. `now` is in milliseconds since the epoch. */
  admit(object: JsonObject, identity: Identity, namespace: string, now: number): Admission {
    const isStored = isStoredPod(identity, object);
    const creation = isStored ? ALREADY_CREATED : this.creationIn(namespace);
    const evaluation = evaluateObject(object, { policy: this.policy, namespace, creation, now }, identity);
    const refusals = refusalsOf(object, evaluation);
    if (refusals.length > 0) return { creation, evaluation, problems: refusals, isSound: false };
    if (isStored || !this.limitRanges.has(namespace)) return { creation, evaluation, problems: [], isSound: true };
    const constraints = this.rangesIn(namespace).flatMap((range) => range.constraints);
    const problems = evaluation.pods.flatMap(({ footprint }) => admissionProblems(footprint.pod, constraints));
    return { creation, evaluation, problems, isSound: true };
  }

  private rangesIn(namespace: string): DeclaredRange[] {
    return [...(this.limitRanges.get(namespace)?.values() ?? [])];
  }
}
