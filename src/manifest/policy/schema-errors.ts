import { Ajv, type DefinedError, type ValidateFunction } from 'ajv';
import { asObject, formatPath, isObject, valueAt, type FieldPath } from '../../kube/json.js';
import { DEFAULTS_LABEL, MODE_LABEL } from '../../policy/modes.js';
import { PolicyError } from '../../policy/policy-error.js';
import { RULES } from '../../policy/rules/index.js';
import { POLICY_SCHEMA as schema } from '../../policy/schema.js';
import { quote } from '../../text/escape.js';
import { nearest } from '../../text/suggest.js';
import { listOf } from '../../text/words.js';

/** A scalar as the file spells it, which may not be how it was read: `off`, `1.30`. */
export type SpellingOf = (field: FieldPath) => string;

/** Text is wanted here, and YAML reads the value as a number or a boolean. */
export class NeedsQuotes extends PolicyError {}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  object: 'a map of "key: value" lines',
  array: 'a list, with "- " before each entry',
  string: 'text',
  boolean: 'true or false',
  number: 'a number',
};

const PATTERN_HINTS: Readonly<Record<string, string>> = {
  excludedNamespaces: "write a namespace's exact name; only overrides and exemptions take globs",
  reason: 'say why the exemption is needed',
  group: 'write the API group alone, such as ray.io',
  kind: 'write it with a capital, such as RayCluster',
  workloads: 'write a kind and a name, such as Deployment/web or CronJob/*',
  helpUrl: 'write an http or https address with no spaces',
  headroom: 'write a percentage from 0% to 1000%, such as 20%',
  resource: 'write the lower-case plural, such as rayclusters',
};

/** Words that people write for a value, though they are nowhere near its spelling. */
const SYNONYMS: readonly (readonly string[])[] = [
  ['disabled', 'off', 'false', 'no', 'none', 'ignore'],
  ['warn', 'warning'],
  ['enforce', 'deny', 'error', 'block'],
];

/** Where each key of a section belongs, for one that is written at another level. */
const HOMES: ReadonlyMap<string, string> = new Map(
  Object.entries({ ...schema.properties, ...schema.definitions }).flatMap(([section, definition]) =>
    keysOf(definition).map((key): [string, string] => [key, section]),
  ),
);

const RULES_HINT = '"ephemeral-guard rules" lists them';
const areRules = (allowed: readonly string[]): boolean => RULES.every(({ name }) => allowed.includes(name));

let validate: ValidateFunction | undefined;

function keysOf(definition: unknown): string[] {
  return Object.keys(asObject(valueAt(definition, ['properties'])) ?? {});
}

function fieldOf({ instancePath }: DefinedError): FieldPath {
  const steps = instancePath.split('/').slice(1);
  return steps.map((step) => (/^\d+$/.test(step) ? Number(step) : step.replaceAll('~1', '/').replaceAll('~0', '~')));
}

function advice(written: string, allowed: readonly string[]): string {
  const synonyms = SYNONYMS.find((words) => words.includes(written.toLowerCase()));
  const meant = nearest(written, allowed) ?? allowed.find((name) => synonyms?.includes(name));
  if (meant !== undefined) return `did you mean ${quote(meant)}?`;
  return areRules(allowed) ? RULES_HINT : `write ${listOf(allowed.filter(Boolean), 'or')}`;
}

function unknownKey(field: FieldPath, key: string, allowed: readonly string[]): string {
  if (field.at(-1) === 'rules') return `unknown rule; ${advice(key, allowed)}`;
  const topLevel = field.slice(2).reduce<unknown>((parent, step) => valueAt(parent, ['properties', step]), schema);
  if (field[0] === 'overrides' && keysOf(topLevel).includes(key)) {
    const instead = { mode: MODE_LABEL, enabled: DEFAULTS_LABEL }[key];
    const fix = instead === undefined ? 'set it at the top level' : `label the namespace with ${instead}`;
    return `an override cannot set ${formatPath([...field.slice(2), key])}; ${fix}`;
  }
  if (nearest(key, allowed) === undefined) {
    if (HOMES.has(key)) return `unknown key here; it belongs under ${HOMES.get(key) ?? ''}`;
    if (keysOf(schema).includes(key)) return 'unknown key here; it belongs at the top level';
  }
  return `unknown key; ${advice(key, allowed)}`;
}

function blank(field: FieldPath): string {
  if (field.at(-1) === 'excludedNamespaces') return 'has no value; write [] for none, or remove it for kube-system';
  if (field[0] !== 'exemptions' || field.length !== 3) return 'has no value; give it one, or remove it';
  return field[2] === 'reason' || field[2] === 'namespaces'
    ? 'has no value; an exemption needs one'
    : 'has no value; give it one, or remove the key if the exemption is to hold without it';
}

function needsQuotes(error: DefinedError): boolean {
  const types = error.keyword === 'type' ? [error.params.type].flat() : [];
  return types.includes('string') && !types.includes('number') && typeof error.data !== 'object';
}

function wrongType(types: readonly string[], value: unknown, written: string): string {
  const isScalar = !isObject(value) && !Array.isArray(value);
  if (types.includes('string') && types.includes('number')) return 'must be a size, such as 500Mi';
  return `must be ${TYPE_NAMES[types[0] ?? ''] ?? listOf(types, 'or')}${isScalar ? `, not ${quote(written)}` : ''}`;
}

function reasonOf(error: DefinedError, field: FieldPath, spelling: SpellingOf): string {
  if (error.data === null) return blank(field);
  const written = typeof error.data === 'string' ? error.data : spelling(field);
  switch (error.keyword) {
    case 'type':
      return (field.length === 0 ? 'a policy ' : '') + wrongType([error.params.type].flat(), error.data, written);
    case 'enum': {
      const allowed = error.params.allowedValues as string[];
      if (field.at(-2) === 'rules' && written === 'error')
        return 'measured use never denies a pod; write warning or disabled';
      const what = areRules(allowed) ? 'a rule' : 'allowed';
      return `${written === '' ? 'this value' : quote(written)} is not ${what}; ${advice(written, allowed)}`;
    }
    case 'required':
      return `needs ${quote(error.params.missingProperty)}${error.params.missingProperty === 'namespaces' ? ' or "namespaceSelector"' : ''}`;
    case 'minProperties':
      return 'is empty, so it would match every namespace; add a label, or write namespaces: ["*"]';
    case 'false schema':
      return 'Exists and DoesNotExist take no values; remove them';
    case 'minItems':
      return 'the list is empty, so it would match nothing; add an entry';
    case 'minLength':
      return 'must not be empty';
    case 'pattern':
      return `${quote(written)} is not valid; ${PATTERN_HINTS[field.findLast((step) => typeof step === 'string') ?? ''] ?? 'write it as on a Kubernetes label'}`;
    default:
      return `${error.message ?? 'is not valid'}, not ${written}`;
  }
}

/** All the ways in which a policy's content breaks its schema, in words that say what to write. */
export function schemaErrors(content: unknown, spelling: SpellingOf): PolicyError[] {
  // A test checks the schema itself, which would cost every start more than the rest of this.
  const options = {
    allErrors: true,
    verbose: true,
    allowUnionTypes: true,
    strict: false,
    validateSchema: false,
    meta: false,
  };
  validate ??= new Ajv({ ...options, code: { optimize: false } }).compile(schema);
  if (validate(content)) return [];
  // These two only say that another of the errors was found.
  const errors = (validate.errors as DefinedError[]).filter(
    ({ keyword }) => keyword !== 'if' && keyword !== 'propertyNames',
  );
  return errors.map((error) => {
    const field = fieldOf(error);
    if (needsQuotes(error)) {
      return new NeedsQuotes(
        field,
        `YAML reads this as a ${typeof error.data}; write ${quote(spelling(field))}, in quotes`,
      );
    }
    if (error.keyword !== 'additionalProperties') return new PolicyError(field, reasonOf(error, field, spelling));
    const key = error.params.additionalProperty;
    return new PolicyError([...field, key], unknownKey(field, key, keysOf(error.parentSchema)));
  });
}
