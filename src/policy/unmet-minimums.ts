import { asList, asObject, asString, formatPath, ownValue, valueAt, type FieldPath } from '../kube/json.js';
import { parseQuantity } from '../kube/parse-quantity.js';
import { readable } from '../kube/resources.js';
import { anyGlob, type Matcher } from '../text/glob.js';
import { PolicyError } from './policy-error.js';

/** The top level of the policy, or one override. */
interface PolicyLayer {
  readonly path: FieldPath;
  readonly content: unknown;
  readonly patterns: readonly string[];
  readonly matchesName: Matcher;
  /** What its namespaceSelector asks for, with each condition as text. */
  readonly conditions: readonly string[];
}

const MINIMUMS = ['podDiskRequest', 'containerDiskRequest'];
const MAXIMUM = ['maximum', 'podDiskRequest'];
const BOUND_RULES = ['minimum-size', 'maximum-size'];

function layerOf(content: unknown, path: FieldPath): PolicyLayer {
  const patterns = asList(ownValue(content, 'namespaces') ?? ['*']).flatMap((pattern) => asString(pattern) ?? []);
  const selector = ownValue(content, 'namespaceSelector');
  const labels = Object.entries(asObject(ownValue(selector, 'matchLabels')) ?? {});
  const conditions = [...labels, ...asList(ownValue(selector, 'matchExpressions'))].map((condition) =>
    JSON.stringify(condition, ['key', 'operator', 'values']),
  );
  return { path, content, patterns, matchesName: anyGlob(patterns), conditions };
}

/** `layers` apply together, and the last one that sets a key wins. */
function errorsWhere(layers: readonly PolicyLayer[]): PolicyError[] {
  const lastSet = (field: FieldPath): { path: FieldPath; value: unknown } => {
    const layer = layers.findLast(({ content }) => valueAt(content, field) !== undefined);
    return { path: [...(layer?.path ?? []), ...field], value: valueAt(layer?.content, field) };
  };
  if (BOUND_RULES.some((rule) => (lastSet(['rules', rule]).value ?? 'error') !== 'error')) return [];
  const maximum = lastSet(MAXIMUM);
  const most = parseQuantity(maximum.value);
  return MINIMUMS.flatMap((name) => {
    const minimum = lastSet(['minimum', name]);
    const least = parseQuantity(minimum.value);
    if (most === undefined || least?.exceeds(most) !== true) return [];
    const conflict = `${readable(least)} is above the ${readable(most)} of ${formatPath(maximum.path)}`;
    return [new PolicyError(minimum.path, `${conflict}, so no pod could pass where both apply; change one of them`)];
  });
}

/**
 * Finds a minimum request that is above the maximum in some namespaces. Each override is merged with the top level and
 * with the overrides that match all of its namespaces. Two overrides that only partly overlap are not compared.
 */
export function unmetMinimums(document: unknown): PolicyError[] {
  const overrides = asList(ownValue(document, 'overrides')).map((each, index) => layerOf(each, ['overrides', index]));
  const layers = [layerOf(document, []), ...overrides];
  if (!layers.some(({ content }) => ownValue(content, 'minimum') !== undefined)) return [];
  const errors = layers.flatMap(({ patterns, conditions }) =>
    patterns.flatMap((pattern) =>
      errorsWhere(
        layers.filter(
          (other) => other.matchesName(pattern) && other.conditions.every((each) => conditions.includes(each)),
        ),
      ),
    ),
  );
  return [...new Map(errors.map((error) => [error.message, error])).values()];
}
