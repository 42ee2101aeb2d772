import fc from 'fast-check';

const NUMBER_PIECES = [...'0011789_.+-eE', '0x', '0X', '0o', '0b', 'F', ':', '9007199254740993', '9223372036854775808'];
const WORDS = ['y', 'n', 'yes', 'no', 'on', 'off', 'true', 'false', 'null', '~', '=', '2024-01-01', '1Gi'];

/** Unquoted text that YAML may take for a number, a boolean or null. */
export const plainScalars = fc
  .oneof(
    { weight: 9, arbitrary: fc.string({ unit: fc.constantFrom(...NUMBER_PIECES), minLength: 1, maxLength: 6 }) },
    { weight: 1, arbitrary: fc.mixedCase(fc.constantFrom(...WORDS)) },
  )
  .filter((text) => text !== '-' && !text.endsWith(':'));

const HEAD = 'apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n';
const JSON_SAMPLE = '{"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "sample"}, "v": 1}';

export const sample = (body: string) => `${HEAD}${body}\n`;

/** Files that try the corners of kubectl's reading. Each object keeps what matters under `v`. */
export const SAMPLE_FILES: Record<string, string> = {
  'merge after a key': sample('a: &a {x: 1, z: 1}\nv:\n  x: 2\n  <<: *a\n  z: 3'),
  'merge between equal keys': sample('a: &a {x: 1}\nv: {x: 2, <<: *a, x: 3}'),
  'merge of a list': sample('a: &a {x: 1}\nb: &b {x: 2, z: 2}\nv:\n  <<: [*a, *b]'),
  'two merges': sample('a: &a {x: 1}\nb: &b {x: 2}\nv:\n  <<: *a\n  <<: *b'),
  'merge of a merge': sample('a: &a {x: 1}\nb: &b\n  <<: *a\n  z: 2\nv:\n  <<: *b'),
  'merge in place': sample('v:\n  <<:\n    x: 1'),
  'merge of a scalar': sample('v: {<<: 1}'),
  'quoted merge key': sample('v: {"<<": {x: 1}, w: <<}'),
  'alias on its own line': sample('a: &a\n  [1]\nv:\n  *a'),
  'anchor defined twice': sample('a: &a 1\nb: &a 2\nv: *a'),
  'alias from another document': `${sample('v: &a 1')}---\n${sample('v: *a')}`,
  cycle: sample('v: &a [*a]'),
  'duplicate keys': sample('v: {x: 1}\nv: {z: 1, z: 2}'),
  'keys that are not text': sample('v: {on: 1, 010: 2, 1.5: 3, N: 4}'),
  'null key': sample('v: {~: 1}'),
  'map as a key': sample('v: {{x}}'),
  'explicit key': sample('v:\n  ? x\n  : 1\n  ? z'),
  'prototype keys': sample('a: &a {__proto__: {x: 1}}\nv: {<<: *a, constructor: 1}'),
  tags: sample(
    'v: [!foo bar, !foo 12, !foo [1], !foo {x: 1}, !!str 010, !!int "7", !!float 1, !!binary aGk=, !!null ~]',
  ),
  'tag that does not fit': sample('v: !!int x'),
  infinity: sample('v: .inf'),
  'closing bracket under its key': sample('v:\n  x: [\n    1,\n  ]\n  z: "a\n  b"'),
  'pairs in a flow list': sample('v: [x: 1, z, {w}]'),
  'bare dashes': sample('v:\n-\n- x\n-'),
  'bare dash before an outer entry': sample(
    'v:\n- args:\n  - a\n  - # empty\n\n- name: b\n  args:\n    -\n-\n- - - \n- c',
  ),
  'bare dash in a block scalar': sample('v:\n- a: |\n    -\n- b'),
  'bare dash before a long gap': sample(`v:\n- args:\n  -\n${'  # spare\n\n \n'.repeat(3000)}- name: b`),
  'bare dashes at several depths': sample('v:\n- - a:\n    - - x\n      -\n    -\n  -\n  - - -\n-\n- z'),
  'bare dash with its value below': sample('v:\n- a:\n  -\n  # gap\n    x: 1\n  -\n- b'),
  'bare dashes in strings and in a list': sample(
    'v:\n- - "a\n    -\n    b"\n  - c\n    -\n  - >\n    - # d\n    -\n  -\n- \'e\n  -\n  - f\'',
  ),
  'bare dash after an explicit key': sample('v:\n- ? a\n  : -\n- b'),
  'bare dash with CRLF': sample('v:\n- args:\n  - \n\n- b').replaceAll('\n', '\r\n'),
  'block scalars': `${HEAD}v:\n- |+\n  a\n\n- >-\n  b\n  c\n- |\n  ---\n  d`,
  'tab after a colon': sample('v:\tx\t# comment'),
  'tab as indentation': sample('v:\n\tx: 1'),
  CRLF: `---\n${sample('v: |\n  a\n  b')}--- # next\n${sample('v: 2')}`.replaceAll('\n', '\r\n'),
  'empty documents': `\n---\n---\n# comment\n---\nnull\n---\n${sample('v: 1')}...\n---\n`,
  'indented document': sample('v: 1').replace(/^(?=.)/gm, '  '),
  'content after the separator': `--- ${JSON_SAMPLE}\n`,
  'long separator': `${sample('v: 1')}-----\n${sample('v: 2')}`,
  'comment against the separator': `${sample('v: 1')}---#next\n${sample('v: 2')}`,
  directive: `%YAML 1.1\n---\n${sample('v: 1')}`,
  'byte order mark in each document': `\ufeff${sample('v: 1')}---\n\ufeff${sample('v: 2')}`,
  'JSON stream': `${JSON_SAMPLE}${JSON_SAMPLE}\n\n${JSON_SAMPLE}`,
  'JSON between separators': `${JSON_SAMPLE}\n---\n${JSON_SAMPLE}\n---\n${sample('v: 2')}`,
  'JSON with tabs and escapes': JSON.stringify(JSON.parse(JSON_SAMPLE), null, '\t').replace(
    '1\n',
    '"\\ud83d\\ude00\\/}"\n',
  ),
  'JSON with a trailing comma': JSON_SAMPLE.replace('1}', '1,}'),
  'JSON with no spaces': JSON_SAMPLE.replaceAll(' ', '').replace('1}', '[1e3,-0.5,9007199254740993,true,null]}'),
  'JSON with a line break before a colon': JSON_SAMPLE.replace('"v":', '"v"\n:'),
  'JSON with blank lines before colons': JSON_SAMPLE.replaceAll('":', '" \r\n\n\t:').replace('1}', '{"\\"" \n: ":"}}'),
  'flow YAML with a line break before a colon': JSON_SAMPLE.replace('"v": 1', '"v"\n: x'),
  'flow YAML with a string that starts with a line break': JSON_SAMPLE.replace('1}', '"\n: x"}'),
  'JSON cut short': JSON_SAMPLE.slice(0, -1),
  'JSON array': `[${JSON_SAMPLE}]`,
  'flow YAML': '{apiVersion: example.com/v1, kind: Sample, metadata: {name: sample}, v: yes}',
  'typed List': 'apiVersion: example.com/v1\nkind: SampleList\nitems:\n- metadata: {name: sample}\n  v: 1\n',
};
