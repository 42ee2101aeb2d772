import fc from 'fast-check';
import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { valueAt, type FieldPath } from '../../../src/kube/json.js';
import { Document, readDocument } from '../../../src/manifest/document.js';
import { parsePolicy } from '../../../src/manifest/policy/file.js';
import { Source, type Place } from '../../../src/manifest/source.js';
import { parseYaml } from '../../../src/manifest/yaml/parse.js';
import { resolveScalar } from '../../../src/manifest/yaml/scalars.js';
import { splitDocuments } from '../../../src/manifest/yaml/split.js';
import { UserError } from '../../../src/text/errors.js';
import { plainScalars, SAMPLE_FILES } from '../../support/files/yaml-samples.js';
import { fuzzRuns } from '../../support/fuzz.js';

// test/e2e/check-reading.test.ts compares the same scalars and samples with kubectl.

function documentsOf(text: string) {
  const source = new Source('fuzz', text);
  return [...splitDocuments(text)].map((span) => readDocument(source, span));
}

function pathsOf(value: unknown, path: FieldPath = []): FieldPath[] {
  if (typeof value !== 'object' || value === null) return [path];
  const steps = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  return [path, ...steps.flatMap((step) => pathsOf(valueAt(value, [step]), [...path, step]))];
}

const linesOf = (text: string) => text.split(/\r\n?|\n/);

function markedText(text: string, { position }: Place): string {
  return linesOf(text)[position!.line - 1]!.slice(position!.column - 1, position!.endColumn - 1);
}

test('a 64-bit integer is exact in every base', () => {
  const spelt = fc.constantFrom<[string, number]>(['', 10], ['0x', 16], ['0o', 8], ['0', 8], ['0b', 2]);
  const property = fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), spelt, (value, [prefix, base]) => {
    const digits = (value < 0n ? -value : value).toString(base).replace(/(?<=^.{3})(?=.)/, '_');
    expect(String(resolveScalar(`${value < 0n ? '-' : ''}${prefix}${digits}`))).toBe(String(value));
  });
  fc.assert(property, fuzzRuns(2000));
});

test('a scalar reads the same in every setting, and in quotes it is text', () => {
  const property = fc.property(plainScalars, (text) => {
    const value = resolveScalar(text);
    expect(parseYaml(`a: ${text}\nb:\n  ${text}\nc: [&x ${text}, *x]\nd: "${text}"`).value(0)).toEqual({
      ...{ a: value, b: value, c: [value, value] },
      d: text,
    });
  });
  fc.assert(property, fuzzRuns(1000));
});

const key = fc.stringMatching(/^k[a-z]{1,4}$/);
const leaf = fc.oneof(
  fc.stringMatching(/^v[a-z]{1,6}$/),
  fc.nat(),
  fc.constantFrom(null, 'a: b # c', 'two\nlines', '😀'),
);
const { tree } = fc.letrec<{ tree: object; node: unknown }>((tie) => ({
  tree: fc.dictionary(key, tie('node'), { minKeys: 1, maxKeys: 4, noNullPrototype: true }),
  node: fc.oneof({ maxDepth: 4 }, leaf, tie('tree'), fc.array(tie('node'), { maxLength: 3 })),
}));
const writer = fc.constantFrom<(value: object) => string>(
  (value) => dump(value),
  (value) => dump(value, { noArrayIndent: true, indent: 4 }),
  (value) => dump(value, { flowLevel: 2 }),
  (value) => dump(value).replace(/^( *k\w+:)$/gm, '$1 # a: comment\n'),
  (value) => dump(value, { styles: { '!!null': 'empty' } }),
  (value) => JSON.stringify(value),
  (value) => JSON.stringify(value, null, '\t'),
);

test('every field is found where it is written, however the file is laid out', () => {
  const before = fc.constantFrom('', '---\n', '# comment\n\n', 'other: 1\n--- # next\n');
  const property = fc.property(
    tree,
    writer,
    before,
    fc.constantFrom('\n', '\r\n'),
    (value, write, prefix, lineBreak) => {
      const text = (prefix + write(value)).replaceAll('\n', lineBreak);
      const document = documentsOf(text).at(-1) as Document;
      expect(document.value).toEqual(value);
      const places = new Set<string>();
      for (const path of pathsOf(value)) {
        const [last, found] = [path.at(-1), valueAt(value, path)];
        const place = document.locate(path);
        const marked = markedText(text, place).replaceAll('"', '');
        if (typeof found === 'number' || (/^v[a-z]+$/.test(`${found}`) && typeof found === 'string')) {
          expect(marked.replace(' ', '')).toBe(typeof last === 'string' ? `${last}:${found}` : `${found}`);
        }
        if (typeof last !== 'string') continue;
        expect([marked.split(':')[0], place.missing]).toEqual([last, []]);
        expect(places).not.toContain(`${place.position!.line}:${place.position!.column}`);
        places.add(`${place.position!.line}:${place.position!.column}`);
        expect(document.locate([...path, 'absent', 0])).toEqual({ ...place, missing: ['absent', 0] });
      }
    },
  );
  fc.assert(property, fuzzRuns(300));
});

const DEBRIS = [
  ...'\n\r\t :-?,[]{}#&*!|>\'"%\\\0\u001b\ufeff',
  '\n---\n',
  '\n...\n',
  '<<: ',
  '&a ',
  '*a',
  '!!int ',
  ': ',
];
const POLICY =
  'mode: warn\nrules: &a\n  job-ttl: error\nexemptions:\n- reason: x\n  namespaces: [a]\noverrides:\n- {namespaces: [b], rules: *a}\n';

const damaged = (...texts: string[]) =>
  fc
    .tuple(
      fc.constantFrom(...texts),
      fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom(...DEBRIS)), { maxLength: 4 }),
    )
    .map(([text, edits]) =>
      edits.reduce((edited, [at, cut, debris]) => {
        const position = at % (edited.length + 1);
        return edited.slice(0, position) + debris + edited.slice(position + cut);
      }, text),
    );

test('damaged text gives a document or an error, with printable places inside the file', () => {
  const property = fc.property(damaged(...Object.values(SAMPLE_FILES)), (text) => {
    for (const read of documentsOf(text)) {
      const places = read instanceof Document ? pathsOf(read.value).map((path) => read.locate(path)) : [read];
      for (const { position } of places) {
        expect(position!.column).toBeLessThanOrEqual(linesOf(text)[position!.line - 1]!.length + 1);
        expect(Object.values(position!.excerpt ?? {}).join('')).not.toMatch(/\p{Cc}/u);
      }
    }
  });
  fc.assert(property, fuzzRuns(2000));
});

test('a damaged policy loads or is refused with its place', () => {
  const property = fc.property(damaged(POLICY), (text) => {
    try {
      parsePolicy(text, 'p');
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      for (const line of error.message.split('\n')) expect(line).toMatch(/^(?:p:\d+:\d+: |and \d+ more)\P{Cc}+$/u);
    }
  });
  fc.assert(property, fuzzRuns(1000));
});
