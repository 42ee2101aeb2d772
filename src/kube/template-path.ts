import { asList, asObject, ownValue, type FieldPath } from './json.js';

type TemplateStep = { readonly key: string } | 'each-item' | 'each-value';

/** The way from an object's root to its pod templates. */
export type TemplatePath = readonly TemplateStep[];

interface Located {
  readonly value: unknown;
  readonly path: FieldPath;
}

const SEGMENT = /^([\w-]+|\*)(\[\*\])?$/;

/** Reads `spec.groups[*].template` or `spec.replicaSpecs.*.template`. Undefined if it is neither shape. */
export function parseTemplatePath(text: string): TemplatePath | undefined {
  const steps: TemplateStep[] = [];
  for (const segment of text.split('.')) {
    const [, key, list] = SEGMENT.exec(segment) ?? [];
    if (key === undefined) return undefined;
    steps.push(key === '*' ? 'each-value' : { key });
    if (list !== undefined) steps.push('each-item');
  }
  return steps;
}

/** `at` is a stack, which is copied only for a value that is found. */
function descend(value: unknown, steps: TemplatePath, depth: number, at: (string | number)[], found: Located[]): void {
  if (value == null) return;
  const step = steps[depth];
  if (step === undefined) {
    found.push({ value, path: at.slice() });
    return;
  }
  const enter = (child: unknown, key: string | number): void => {
    at.push(key);
    descend(child, steps, depth + 1, at, found);
    at.pop();
  };
  if (step === 'each-item') asList(value).forEach(enter);
  else if (step === 'each-value') for (const [key, child] of Object.entries(asObject(value) ?? {})) enter(child, key);
  else enter(ownValue(value, step.key), step.key);
}

/** Every value that the path leads to. Branches that are missing or null lead nowhere. */
export function follow(root: unknown, steps: TemplatePath): Located[] {
  const found: Located[] = [];
  descend(root, steps, 0, [], found);
  return found;
}
