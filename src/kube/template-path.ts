import { asList, asObject, ownValue, type FieldPath } from './json.js';

type Step = { readonly key: string } | 'each-item' | 'each-value';

/** The way from an object's root to its pod templates. */
export type TemplatePath = readonly Step[];

export interface Located {
  readonly value: unknown;
  readonly path: FieldPath;
}

const SEGMENT = /^([\w-]+|\*)(\[\*\])?$/;

/** Reads `spec.groups[*].template` or `spec.replicaSpecs.*.template`. Undefined if it is neither shape. */
export function parseTemplatePath(text: string): TemplatePath | undefined {
  const steps: Step[] = [];
  for (const segment of text.split('.')) {
    const [, key, list] = SEGMENT.exec(segment) ?? [];
    if (key === undefined) return undefined;
    steps.push(key === '*' ? 'each-value' : { key });
    if (list !== undefined) steps.push('each-item');
  }
  return steps;
}

function take({ value, path }: Located, step: Step): Located[] {
  if (step === 'each-item') return asList(value).map((item, index) => ({ value: item, path: [...path, index] }));
  const keys = step === 'each-value' ? Object.keys(asObject(value) ?? {}) : [step.key];
  return keys.map((key) => ({ value: ownValue(value, key), path: [...path, key] }));
}

/** Every value that the path leads to. Branches that are missing or null lead nowhere. */
export function follow(root: unknown, steps: TemplatePath): Located[] {
  let found: Located[] = [{ value: root, path: [] }];
  for (const step of steps) found = found.flatMap((from) => take(from, step)).filter(({ value }) => value != null);
  return found;
}
