import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { VALUES_SCHEMA } from '../../../scripts/manifests/values-schema.js';
import { parsePolicy } from '../../../src/index.js';
import { BUILT_IN_WORKLOADS } from '../../../src/kube/workloads.js';
import { helm } from '../../support/chart/chart.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { lacks } from '../../support/programs.js';

function parserErrors(policy: object): string {
  try {
    parsePolicy(JSON.stringify(policy));
    return '';
  } catch (error) {
    return (error as Error).message;
  }
}

const parserAccepts = (policy: object) => parserErrors(policy) === '';

async function helmErrors(policy: object): Promise<string> {
  const { status, stderr } = await helm('template', { policy });
  return status === 0 ? '' : stderr;
}

/** Helm reports every error at once, so one call checks a whole list of entries. */
async function expectAgreement(list: string, entries: object[]) {
  const errors = await helmErrors({ [list]: entries });
  const refusedByHelm = entries.filter((_, index) => errors.includes(`policy.${list}[${index}].`));
  const refusedByParser = entries.filter((entry) => !parserAccepts({ [list]: [entry] }));
  expect(refusedByHelm).toEqual(refusedByParser);
  expect(refusedByParser.length / entries.length).toSatisfy((share: number) => share > 0.1 && share < 0.9);
}

const oneOf = (...texts: string[]) => fc.constantFrom(...texts);
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''));
const sample = <T>(arbitrary: fc.Arbitrary<T>, count: number) => fc.sample(arbitrary, fuzzRuns(count));

const sizes = fc.oneof(
  joined(
    oneOf('', '', '', '', '', '+', '-', ' ', '\u00a0', '\t'),
    oneOf('', '0', '00', '1', '7', '8', '9', '50', '999', '1000', '1023', '1024', '0500', '9223372036854775807'),
    oneOf('', '', '', '', '.', '.0', '.5', '.001', '.024', '.0009765625', '.0009765624', '.9999999995', ',5'),
    oneOf(...'Ki Mi Gi Ti Pi Ei n u m k M G T P E e3 E3 e+6 e-2 e18 e19 e400 e K GB mi Zi %'.split(' '), '', '', ' Gi'),
    oneOf('', '', '', '', '', ' ', '\n'),
  ),
  oneOf('9223372036854775808', '9223372036854775807', '9.223372036854775807E', '1023.999999999', '1_000', '0x1000'),
  fc.constantFrom(0, -1, 0.5, 1023, 1023.5, 1024, 1e6, 10_737_418_240, 1e18, 1e19, 1e21),
);

/** For each field of the schema that takes a string or a number, a function that makes a policy with that field. */
function sizeFields(schema: any, wrap = (value: unknown): any => value): ((size: unknown) => object)[] {
  if (schema.$ref) return sizeFields((VALUES_SCHEMA.definitions as any)[schema.$ref.split('/').at(-1)], wrap);
  if (schema.items) return sizeFields(schema.items, (value) => wrap([value]));
  if (schema.type?.includes('string') && schema.type.includes('number')) return [wrap];
  const selector = schema.properties?.namespaces && { namespaces: ['a'] };
  return Object.entries(schema.properties ?? {}).flatMap(([key, property]) =>
    sizeFields(property, (value) => wrap({ ...selector, [key]: value })),
  );
}

describe.skipIf(lacks('helm'))('Helm refuses exactly what the policy parser refuses', () => {
  test('in sizes', () => {
    const entries = sample(sizes, 1500).flatMap((size) => [
      { namespaces: ['a'], maximum: { podDiskLimit: size } },
      { namespaces: ['a'], defaults: { diskRequest: size } },
    ]);
    return expectAgreement('overrides', entries);
  });

  test('in every field that holds a size', async () => {
    const fields = sizeFields((VALUES_SCHEMA.properties as any).policy);
    expect(fields.length).toBeGreaterThan(18);
    for (const policy of fields.flatMap((withSize) => [withSize('5GB'), withSize(0)])) {
      expect((await helmErrors(policy)) === '', JSON.stringify(policy)).toBe(parserAccepts(policy));
    }
  });

  test('in dates', () => {
    const dates = joined(
      oneOf('2027-', '2028-', '2000-', '2100-', '2027-', '2028-', '27-', '2027/', ' 2027-'),
      oneOf('01-', '02-', '02-', '04-', '12-', '13-', '00-', '1-'),
      oneOf('01', '28', '29', '30', '31', '32', '00', '1', '01T00:00:00Z', '01 12'),
    );
    const entries = ['', ...sample(dates, 400)].map((expires) => ({ reason: 'r', namespaces: ['a'], expires }));
    return expectAgreement('exemptions', entries);
  });

  test('in template paths and kinds', () => {
    const steps = oneOf('spec', 'spec', 'a-b_1', '*', 'items[*]', '*[*]', '', '[*]', 'a[0]', 'a b', 'é', '$', 'a\n');
    const paths = fc.array(steps, { minLength: 1, maxLength: 3 }).map((parts) => parts.join('.'));
    const custom = { group: 'example.test', kind: 'Job', resource: 'jobs', templates: ['spec.template'] };
    return expectAgreement('customWorkloads', [
      ...sample(paths.filter(Boolean), 400).map((path) => ({ ...custom, templates: [path] })),
      ...BUILT_IN_WORKLOADS.filter(({ group }) => group !== '').map(({ group, kind }) => ({ ...custom, group, kind })),
    ]);
  });

  test('in a minimum above the maximum, however the overrides merge', async () => {
    const size = fc.constantFrom(null, 0, '1G', '1Gi', '1024Mi', 1_073_741_824, '2e9');
    const some = <Fields extends Record<string, fc.Arbitrary<unknown>>>(fields: Fields) =>
      fc.record(fields, { requiredKeys: [] });
    const settings = some({
      minimum: some({ podDiskRequest: size, containerDiskRequest: size }),
      maximum: some({ podDiskRequest: size }),
      rules: some({ 'minimum-size': oneOf('error', 'error', 'warning') }),
    });
    const selectors = [
      { matchLabels: { a: '' } },
      { matchLabels: { a: '', b: 'c' } },
      { matchExpressions: [{ key: 'a', operator: 'Exists' }] },
      { matchLabels: { a: '' }, matchExpressions: [{ operator: 'Exists', key: 'a' }] },
    ];
    const scope = fc.record(
      {
        namespaces: fc.subarray(['a', 'a-b', 'a-*', '*-b', 'a.b', '*'], { minLength: 1, maxLength: 2 }),
        namespaceSelector: fc.constantFrom(...selectors),
      },
      { requiredKeys: ['namespaces'] },
    );
    const override = fc.tuple(scope, settings).map((parts) => Object.assign({}, ...parts));
    const conflicts = (errors: string) =>
      errors.replaceAll('policy.', '').match(/\S+(?=: \S+ is above|, so no)/g) ?? [];
    let refused = 0;
    for (const [top, overrides] of sample(fc.tuple(settings, fc.array(override, { minLength: 4 })), 40)) {
      const policy = { ...top, overrides };
      const expected = conflicts(parserErrors(policy)).sort();
      expect(conflicts(await helmErrors(policy)).sort(), JSON.stringify(policy)).toEqual(expected);
      if (expected.length > 0) refused++;
    }
    expect(refused).toBeGreaterThan(0);
  });

  test.each<object>([
    ...['1.30', 'v1.34.3-eks-1', '1.33+', '1.', '2.1', '1.3400', '', 'latest'].map((version) => ({
      kubelet: { version },
    })),
    ...['35d', '1m', '59s', '1h30m', '0.5h', '400d', '400d1ms', '5w', '35', ''].map((window) => ({
      usage: { window },
    })),
    ...['20%', '20', '-5%'].map((headroom) => ({ usage: { headroom } })),
    { helpUrl: 'wiki' },
    { exemptions: [{ reason: 'r', namespaceSelector: { matchLabels: { 'a b': 'c' } } }] },
    { exemptions: [{ reason: 'r', namespaceSelector: { matchLabels: { a: 'b' } }, workloads: ['Deployment/a-*'] }] },
  ])('in %j', async (policy) => {
    expect((await helmErrors(policy)) === '').toBe(parserAccepts(policy));
  });

  test('and names the field, the value and the fix', async () => {
    expect(await helmErrors({ defaults: { diskRequest: '88MB' } })).toContain(
      'policy.defaults.diskRequest: "88MB" is not a quantity; write a number and a unit, such as 500Mi',
    );
    expect(await helmErrors({ usage: { window: 35 } })).toContain(
      'policy.usage.window: "35" is not a time from 1m to 400d; write it as 35d',
    );
  });
});
