export const LABEL_OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

export interface LabelRequirement {
  readonly key: string;
  readonly operator: (typeof LABEL_OPERATORS)[number];
  readonly values?: readonly string[];
}

export interface LabelSelector {
  readonly matchLabels?: Readonly<Record<string, string>>;
  readonly matchExpressions?: readonly LabelRequirement[];
}

/** `actual` is the label's value, if there is such a label. */
export function labelMeets(
  actual: string | undefined,
  { operator, values = [] }: Omit<LabelRequirement, 'key'>,
): boolean {
  if (operator === 'Exists' || operator === 'DoesNotExist') return (actual !== undefined) === (operator === 'Exists');
  return (actual !== undefined && values.includes(actual)) === (operator === 'In');
}

export function selects(selector: LabelSelector, labelOf: (key: string) => string | undefined): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return (
    Object.entries(matchLabels).every(([key, value]) => labelOf(key) === value) &&
    matchExpressions.every((requirement) => labelMeets(labelOf(requirement.key), requirement))
  );
}
