import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { withoutManagedFields } from '../../../src/kube/managed-fields.js';
import { fuzzRuns } from '../../support/fuzz.js';

it('cutting out managedFields changes nothing else, wherever its markers stand', () => {
  const tricky = ['managedFields', 'spec', 'a"managedFields', '"managedFields":[', ']},"spec":', ']},', '[', '\\'];
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(...tricky),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...tricky), tie('value'), { maxKeys: 3 }),
      fc.record({
        metadata: fc.record({ managedFields: fc.array(tie('value'), { maxLength: 2 }) }),
        spec: tie('value'),
      }),
    ),
  }));
  const withoutLists = (text: string) =>
    JSON.parse(text, (key, each) => (key.endsWith('managedFields') && Array.isArray(each) ? [] : each));
  fc.assert(
    fc.property(value, (object) => {
      const whole = Buffer.from(JSON.stringify(object));
      const left = withoutManagedFields(whole).toString();
      expect(withoutLists(left)).toEqual(withoutLists(JSON.stringify(object)));
      expect(JSON.parse(whole.toString())).toEqual(JSON.parse(left));
    }),
    fuzzRuns(5000),
  );
});

it('cuts them out of every object in a list, and goes on after one that it must leave', () => {
  const recorded = readFileSync(new URL('../../../bench/review.json', import.meta.url));
  const { object } = JSON.parse(recorded.toString()).request;
  const cut = { ...object, metadata: { ...object.metadata, managedFields: [] } };
  const odd = { metadata: { managedFields: [{ manager: 'a[0]' }] }, spec: {} };
  const list = withoutManagedFields(Buffer.from(JSON.stringify({ items: [object, odd, object, object] })));
  expect(list.toString()).toBe(JSON.stringify({ items: [cut, odd, cut, cut] }));
});
