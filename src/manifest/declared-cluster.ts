import type { Identity } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import { readLimitRange, type LimitRange } from '../kube/limit-range.js';
import { readRuntimeClass, type RuntimeClass } from '../kube/runtime-class.js';
import { NO_LABELS, readNamespaceLabels, type NamespaceLabels } from '../policy/modes.js';
import type { Creation } from '../policy/pipeline.js';
import type { Policy } from '../policy/policy.js';
import { readConstraints, type Constraint } from './refusals/limit-ranges.js';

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

  add(object: JsonObject, { group, kind, name }: Identity, namespace: string): void {
    if (group === 'node.k8s.io' && kind === 'RuntimeClass') this.runtimeClasses.set(name, readRuntimeClass(object));
    if (group === '' && kind === 'Namespace') this.labels.set(name, readNamespaceLabels(object));
    if (group === '' && kind === 'LimitRange') {
      const ranges = this.limitRanges.get(namespace) ?? new Map<string, DeclaredRange>();
      this.limitRanges.set(
        namespace,
        ranges.set(name, { ...readLimitRange(object), constraints: readConstraints(object, name) }),
      );
    }
  }

  declaresNamespace(name: string): boolean {
    return this.labels.has(name);
  }

  creationIn(namespace: string): Creation {
    const { policy } = this;
    const wantsDefaults = this.forcesDefaults || policy.addsDefaultsFor(this.labels.get(namespace) ?? NO_LABELS);
    return {
      surroundings: {
        limitRanges: this.rangesIn(namespace),
        runtimeClass: (name) => this.runtimeClasses.get(name),
      },
      addsDefaults: wantsDefaults && !policy.excludes(namespace),
    };
  }

  constraintsIn(namespace: string): Constraint[] {
    return this.rangesIn(namespace).flatMap(({ constraints }) => constraints);
  }

  private rangesIn(namespace: string): DeclaredRange[] {
    return [...(this.limitRanges.get(namespace)?.values() ?? [])];
  }
}
