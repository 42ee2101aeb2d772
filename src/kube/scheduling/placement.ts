import { quote } from '../../text/escape.js';
import { listOf } from '../../text/words.js';
import { isObject, valueAt, type FieldPath, type JsonObject } from '../json.js';
import type { FieldProblem } from '../pod.js';
import type { PodSpecAt } from '../workloads.js';
import { SELECTOR_OPERATORS, type AffinityTerm, type NodeRequirement } from './node-affinity.js';

/** Where a pod spec asks to run. Its tolerations are in `Pod`. */
export interface Placement {
  readonly nodeName: string | undefined;
  readonly nodeSelector: readonly (readonly [key: string, value: string])[];
  /** A node must match one. Undefined if the pod has no required node affinity. */
  readonly affinity: readonly AffinityTerm[] | undefined;
  readonly problems: readonly FieldProblem[];
}

export const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

/** Reads fields by their path in the spec. What the API server would refuse is a problem, never a silent mismatch. */
class PlacementReader {
  readonly problems: FieldProblem[] = [];

  constructor(private readonly pod: Pick<PodSpecAt, 'spec' | 'path'>) {}

  text(field: FieldPath): string {
    const value = valueAt(this.pod.spec, field) ?? '';
    if (typeof value === 'string') return value;
    this.report(field, 'this value must be text', 'put it in quotes');
    return '';
  }

  /** `keys` are the only ones that it may have. */
  map(field: FieldPath, keys?: readonly string[]): JsonObject | undefined {
    const value = valueAt(this.pod.spec, field);
    if (value == null) return undefined;
    if (!isObject(value)) {
      this.report(field, 'this value must be a map', 'write "key: value" lines under it');
      return undefined;
    }
    for (const key of Object.keys(value)) if (keys !== undefined) this.oneOf([...field, key], key, keys);
    return value;
  }

  affinity(): AffinityTerm[] | undefined {
    const required = ['affinity', 'nodeAffinity', REQUIRED];
    this.map(['affinity'], ['nodeAffinity', 'podAffinity', 'podAntiAffinity']);
    this.map(['affinity', 'nodeAffinity'], [REQUIRED, 'preferredDuringSchedulingIgnoredDuringExecution']);
    if (this.map(required, ['nodeSelectorTerms']) === undefined) return undefined;
    const terms = this.items([...required, 'nodeSelectorTerms']);
    if (terms.length === 0) this.report(required, 'the node affinity has no terms', 'list one under nodeSelectorTerms');
    return terms.map((term) => {
      this.map(term, ['matchExpressions', 'matchFields']);
      return [
        ...this.items([...term, 'matchExpressions']).map((field) => this.requirement(field, 'label')),
        ...this.items([...term, 'matchFields']).map((field) => this.requirement(field, 'name')),
      ];
    });
  }

  private requirement(field: FieldPath, on: NodeRequirement['on']): NodeRequirement {
    this.map(field, ['key', 'operator', 'values']);
    const key = this.text([...field, 'key']);
    const operators = on === 'name' ? (['In', 'NotIn'] as const) : SELECTOR_OPERATORS;
    const operator = this.oneOf([...field, 'operator'], this.text([...field, 'operator']), operators);
    const values = this.items([...field, 'values']).map((value) => this.text(value));
    if (on === 'name') this.oneOf([...field, 'key'], key, ['metadata.name']);
    else if (key === '') this.report(field, 'the requirement has no key', 'name a node label');

    const takesOne = on === 'name' || operator === 'Gt' || operator === 'Lt';
    const takesNone = operator === 'Exists' || operator === 'DoesNotExist';
    if (operator !== undefined && (takesOne ? values.length !== 1 : takesNone !== (values.length === 0))) {
      const wanted = takesOne ? 'exactly one value' : takesNone ? 'no values' : 'one value or more';
      this.report([...field, 'values'], `${operator} takes ${wanted} here`, 'change the values or the operator');
    }
    return { on, key, operator: operator ?? 'In', values };
  }

  private items(field: FieldPath): FieldPath[] {
    const value = valueAt(this.pod.spec, field) ?? [];
    if (Array.isArray(value)) return value.map((_, index) => [...field, index]);
    this.report(field, 'this value must be a list', 'start each entry with "- "');
    return [];
  }

  private oneOf<Word extends string>(field: FieldPath, written: string, words: readonly Word[]): Word | undefined {
    const word = words.find((other) => other === written);
    if (word === undefined) this.report(field, `${quote(written)} is not valid here`, `write ${listOf(words, 'or')}`);
    return word;
  }

  private report(field: FieldPath, message: string, fix: string): void {
    this.problems.push({ field: [...this.pod.path, ...field], message, fix });
  }
}

export function readPlacement(pod: Pick<PodSpecAt, 'spec' | 'path'>): Placement {
  const reader = new PlacementReader(pod);
  const nodeName = reader.text(['nodeName']);
  const labels = Object.keys(reader.map(['nodeSelector']) ?? {});
  return {
    nodeName: nodeName === '' ? undefined : nodeName,
    nodeSelector: labels.map((key) => [key, reader.text(['nodeSelector', key])]),
    affinity: reader.affinity(),
    problems: reader.problems,
  };
}
