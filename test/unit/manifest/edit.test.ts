import { expect, test } from 'vitest';
import { readDocument, type Document } from '../../../src/manifest/document.js';
import { editDocument } from '../../../src/manifest/edit/edit-document.js';
import { spliced } from '../../../src/manifest/edit/splice.js';
import { Source } from '../../../src/manifest/source.js';

/** Each setting is `a.b=value`. */
function edit(text: string, ...settings: string[]) {
  const document = readDocument(new Source('in', text), { start: 0, end: text.length }) as Document;
  const fields = settings
    .map((setting) => setting.split('='))
    .map(([path, value]) => ({ path: path!.split('.'), value: value! }));
  const { splices, refused } = editDocument(document, fields);
  return {
    text: spliced(text, splices),
    refused: [...refused].map(([{ path }, reason]) => `${path.join('.')}: ${reason}`),
  };
}

test.each([
  [
    'the indentation of its neighbours',
    'a:\n    x: 1 # one\n# next\nz: 1\n',
    'a:\n    x: 1 # one\n    b:\n        c: 5Mi\n# next\nz: 1\n',
  ],
  ['no value', 'a:\n  b: # later\n', 'a:\n  b: # later\n    c: 5Mi\n'],
  ['null', 'a:\n  b: null # later\n', 'a:\n  b: # later\n    c: 5Mi\n'],
  ['empty braces', 'a: {}\n', 'a: {b: {c: 5Mi}}\n'],
  ['padded braces', 'a: { x: 1 }\n', 'a: { x: 1, b: { c: 5Mi } }\n'],
  ['a key with no colon', 'a: {b}\n', 'a: {b: {c: 5Mi}}\n'],
  ['a last comma', 'a: {\n  x: 1, # one\n}\n', 'a: {\n  x: 1, # one\n  b: {\n    c: 5Mi\n  },\n}\n'],
  ['a block scalar', 'a:\n  x: |\n    # text\n\nz: 1\n', 'a:\n  x: |\n    # text\n  b:\n    c: 5Mi\n\nz: 1\n'],
  [
    'a block scalar that keeps its blank lines',
    'a:\n  x: |+\n    t\n\nz: 1\n',
    'a:\n  x: |+\n    t\n\n  b:\n    c: 5Mi\nz: 1\n',
  ],
  ['a list that ends in a bare dash', 'a:\n  x:\n  -\nz: 1\n', 'a:\n  x:\n  -\n  b:\n    c: 5Mi\nz: 1\n'],
  ['an explicit key', 'a:\n  ? x\n  : 1\n', 'a:\n  ? x\n  : 1\n  b:\n    c: 5Mi\n'],
  ['a tagged map', 'a: !!map\n  x: 1\n', 'a: !!map\n  x: 1\n  b:\n    c: 5Mi\n'],
  ['a key that is written twice', 'a: {x: 1}\na: {z: 1}\n', 'a: {x: 1}\na: {z: 1, b: {c: 5Mi}}\n'],
  ['mixed line endings', 'z: 1\na:\r\n  x: 1\r\nw: 1\n', 'z: 1\na:\r\n  x: 1\r\n  b:\r\n    c: 5Mi\r\nw: 1\n'],
  ['lines that end in CR', '# c\ra:\r  x: 1\r', '# c\ra:\r  x: 1\r  b:\r    c: 5Mi\r'],
  ['compact JSON', '{"a":{"x":1}}', '{"a":{"x":1,"b":{"c":"5Mi"}}}'],
  [
    'formatted JSON',
    JSON.stringify({ a: { x: 1 } }, null, '\t'),
    JSON.stringify({ a: { x: 1, b: { c: '5Mi' } } }, null, '\t'),
  ],
  [
    'empty braces in formatted JSON',
    JSON.stringify({ a: {} }, null, 4),
    JSON.stringify({ a: { b: { c: '5Mi' } } }, null, 4),
  ],
  ['a quoted value', "a: {b: {c: '1Mi'}}", "a: {b: {c: '5Mi'}}"],
  ['a number in JSON', '{"a": {"b": {"c": 1000}}}', '{"a": {"b": {"c": "5Mi"}}}'],
  ['a value on the next line', 'a:\n  b:\n    c:\n      1Mi # low\n', 'a:\n  b:\n    c:\n      5Mi # low\n'],
  ['an alias of a scalar', 'x: &x 1Mi\na: {b: {c: *x}}', 'x: &x 1Mi\na: {b: {c: 5Mi}}'],
  ['an anchor that nothing uses', 'a: {b: {c: &x 1Mi}}', 'a: {b: {c: &x 5Mi}}'],
  ['a map that merges another', 'x: &x {n1: 1}\na:\n  <<: *x\n', 'x: &x {n1: 1}\na:\n  <<: *x\n  b:\n    c: 5Mi\n'],
])('a value is written in the style of %s', (_, before, after) => {
  expect(edit(before, 'a.b.c=5Mi')).toEqual({ text: after, refused: [] });
});

test('a value that would read as a number is quoted', () => {
  expect(edit('a: {}', 'a.b=0').text).toBe('a: {b: "0"}');
});

const SHARED = 'a YAML anchor shares this place with something else, which would change too';

test('an anchor is edited once if all its users need the same value, and else not at all', () => {
  const text = 'a: &r {x: 1}\nb: *r\nc: {}\n';
  expect(edit(text, 'a.k=5Mi', 'b.k=5Mi')).toEqual({ text: 'a: &r {x: 1, k: 5Mi}\nb: *r\nc: {}\n', refused: [] });
  expect(edit(text, 'a.k=5Mi', 'b.k=6Mi', 'c.k=7Mi')).toEqual({
    text: 'a: &r {x: 1}\nb: *r\nc: {k: 7Mi}\n',
    refused: [`a.k: ${SHARED}`, `b.k: ${SHARED}`],
  });
  expect(edit(text, 'b.k=5Mi')).toEqual({ text, refused: [`b.k: ${SHARED}`] });
  expect(edit('a: {k: &v 1Mi}\nb: *v\n', 'a.k=5Mi').refused).toEqual([`a.k: ${SHARED}`]);
  expect(edit('a: &r {m: {}}\nb: {<<: *r}\n', 'b.m.k=5Mi').refused).toEqual([`b.m.k: ${SHARED}`]);
});

test('many shared anchors do not keep the other values from being written', () => {
  const numbers = Array.from({ length: 40 }, (_, index) => index);
  const text = numbers.map((n) => `a${n}: &r${n} {}\nb${n}: *r${n}\nc${n}: {}\n`).join('');
  const result = edit(text, ...numbers.flatMap((n) => [`a${n}.k=5Mi`, `c${n}.k=5Mi`]));
  expect(result.text).toBe(text.replace(/(c\d+): \{\}/g, '$1: {k: 5Mi}'));
  expect(result.refused).toHaveLength(40);
});
