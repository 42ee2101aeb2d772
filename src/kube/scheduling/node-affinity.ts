import { printable } from '../../text/escape.js';
import { LABEL_OPERATORS, labelMeets } from '../label-selector.js';
import type { Node } from '../node.js';

export const SELECTOR_OPERATORS = [...LABEL_OPERATORS, 'Gt', 'Lt'] as const;

/** One condition on a node's labels, or on its name. */
export interface NodeRequirement {
  readonly on: 'label' | 'name';
  readonly key: string;
  readonly operator: (typeof SELECTOR_OPERATORS)[number];
  readonly values: readonly string[];
}

/** A node must meet all of a term's requirements. A term that has none matches no node. */
export type AffinityTerm = readonly NodeRequirement[];

/** Unlike a toleration's, these integers may have leading zeros. */
function integer(text: string | undefined): bigint | undefined {
  if (text === undefined || !/^\d{1,63}$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

export function meets(node: Node, { on, key, operator, values }: NodeRequirement): boolean {
  const actual = on === 'name' ? node.name : node.labels.get(key);
  if (operator !== 'Gt' && operator !== 'Lt') return labelMeets(actual, { operator, values });
  const have = integer(actual);
  const bound = integer(values[0]);
  if (have === undefined || bound === undefined) return false;
  return operator === 'Gt' ? have > bound : have < bound;
}

/** A pod with no affinity matches every node. */
export const matchesAffinity = (node: Node, terms: readonly AffinityTerm[] | undefined): boolean =>
  terms?.some((term) => term.length > 0 && term.every((part) => meets(node, part))) ?? true;

/** `zone In [a, b]`, `gpu Exists`. */
export function requirementText({ key, operator, values }: NodeRequirement): string {
  return printable(`${key} ${operator}${values.length === 0 ? '' : ` [${values.join(', ')}]`}`);
}
