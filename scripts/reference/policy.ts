import { POLICY_SCHEMA } from '../../src/policy/schema.js';
import { code, page, table } from './markdown.js';

const resolved = (schema: any) => POLICY_SCHEMA.definitions[schema?.$ref?.split('/').at(-1)] ?? schema;
// The rules have their own page, selectors are Kubernetes' own, and an override repeats the top-level keys.
const NOT_ENTERED = /^(rules|overrides)$|namespaceSelector$/;

function rowsOf(parent: any, prefix: string): string[][] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, given]) => {
    const [key, schema] = [prefix + name, resolved(given)];
    const values = schema.enum?.filter(Boolean).map(code).join(', ');
    const meaning = [schema.description, values && `Values: ${values}.`].filter(Boolean).join(' ');
    const inner = schema.items ? rowsOf(resolved(schema.items), `${key}[].`) : rowsOf(schema, `${key}.`);
    return [...(meaning ? [[code(key), meaning]] : []), ...(NOT_ENTERED.test(key) ? [] : inner)];
  });
}

export const policyReference = () =>
  page(
    'src/policy/schema.ts',
    'Policy keys',
    'Every key is optional. [The policy](../policy.md) has examples.',
    table(['Key', 'Meaning'], rowsOf(POLICY_SCHEMA, '')),
  );
