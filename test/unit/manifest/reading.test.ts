import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { Manifests } from '../../../src/manifest/manifests.js';
import { Policy } from '../../../src/policy/policy.js';
import { folderWith, listOf, readContent } from '../../support/files/check.js';
import { BAD_SPEC, container, deployment, DISK, GOOD_SPEC, limitRange, pod } from '../../support/objects.js';
import { TRUTH, truth } from '../../support/truth.js';

const POD = dump(pod('app', GOOD_SPEC));
const BARE = { containers: [container('app')] };
const namespace = (name: string, labels: object) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});
const documents = (...objects: object[]) => objects.map((object) => dump(object)).join('---\n');

async function read(paths: string[], options = {}) {
  const manifests = await Manifests.load(paths, { policy: new Policy(), ...options });
  return { manifests, workloads: [...manifests.workloads()] };
}

async function firstError(content: string | Buffer) {
  const { manifests, errors } = await readContent(content);
  const { line, column } = manifests.errors[0]!.position!;
  return `${line}:${column} ${errors[0]}`;
}

test.each(Object.entries<any>(truth('manifests.json')))('%s reads as kubectl read it', async (name, expected) => {
  const { manifests, workloads } = await read([join(TRUTH, 'manifests', name)]);
  const pods = workloads.map(({ identity, evaluation }) => {
    const { containers, emptyDirs } = evaluation.pods[0]!.footprint.pod;
    const containerLimits = containers.map(({ limits }) => limits.get(DISK)?.quantity.canonical());
    return { name: identity.name, containerLimits, emptyDirs: emptyDirs.map((volume) => volume.name) };
  });
  expect(manifests.errors.length > 0 ? { rejected: true } : { pods }).toEqual(expected);
});

test.each([
  ['YAML', POD.replace('100Mi', '9007199254740993')],
  ['JSON', JSON.stringify(pod('app', GOOD_SPEC)).replace('"100Mi"', '9007199254740993')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${POD.replace('100Mi', '9007199254740993')}`, 'utf16le').swap16()],
  ['Latin-1', Buffer.from(`# caf\xe9\n${POD.replace('100Mi', '9007199254740993')}`, 'latin1')],
])('a large integer in %s stays exact', async (_, content) => {
  const { workloads } = await readContent(content);
  const [app] = workloads[0]!.evaluation.pods[0]!.footprint.pod.containers;
  expect(app!.requests.get(DISK)!.quantity.units).toBe(9007199254740993n);
});

test.each([0, 101, 100_000])('an empty last argument does not swallow a container %i lines below', async (gap) => {
  const comments = '    # spare\n'.repeat(gap);
  const { workloads } = await readContent(
    `${POD}      args:\n        -\n${comments}    - name: next\n      image: i\n`,
  );
  const { findings } = workloads[0]!.evaluation;
  expect(findings.map(({ subject, field }) => [subject, workloads[0]!.locate(field).position!.line])).toEqual([
    ['next', 14 + gap],
  ]);
});

test('progress is reported within one long List, while it is parsed and while it is checked', async () => {
  const lines: string[] = [];
  const list = listOf(...Array.from({ length: 1000 }, () => pod('p', GOOD_SPEC)));
  await readContent(list, { onProgress: (describe) => lines.push(describe()) });
  expect(lines[1]).toMatch(/^Reading \d\d% of a document in /);
  expect(lines.at(-1)).toBe('Checking object 1000, in document 1 of 1');
});

describe('what the input declares', () => {
  const rulesOf = async (content: string | object, options = {}) =>
    (await readContent(content, options)).workloads.map(({ evaluation }) =>
      evaluation.findings.map(({ rule }) => rule),
    );
  const range = limitRange({ type: 'Container', defaultRequest: { [DISK]: '1Gi' } });
  const [clean, unmended] = [[], ['ephemeral-storage-request']];

  test('a LimitRange applies to its own namespace, wherever it stands', async () => {
    const input = documents(deployment('a', BARE), deployment('b', BARE, { namespace: 'other' }), range);
    expect(await rulesOf(input, { namespace: 'shop' })).toEqual([clean, unmended]);
    expect(await rulesOf(listOf(deployment('a', BARE), range))).toEqual([clean]);
    expect(await rulesOf(input.replace('kind: LimitRange', 'kind: "Limit\\u0052ange"'))).toEqual([clean, unmended]);
  });

  test('the label wins over the policy, and --defaults over both', async () => {
    const input = documents(
      ...['on', 'off', 'plain'].map((name) => deployment('web', BARE, { namespace: name })),
      namespace('on', { 'ephemeral-guard/defaults': 'enabled' }),
      namespace('off', { 'ephemeral-guard/defaults': 'disabled' }),
    );
    const policy = new Policy({ defaults: { enabled: true } });
    expect(await rulesOf(input)).toEqual([clean, unmended, unmended]);
    expect(await rulesOf(input, { policy })).toEqual([clean, unmended, clean]);
    expect(await rulesOf(input, { defaults: true })).toEqual([clean, clean, clean]);
  });

  test('a Pod that was read back from a cluster is checked as it is', async () => {
    const input = listOf(pod('new', BARE), pod('running', BARE, { uid: '1' }), range);
    expect(await rulesOf(input, { defaults: true })).toEqual([clean, unmended]);
  });

  test("a RuntimeClass's overhead counts", async () => {
    const metadata = { name: 'vm' };
    const runtimeClass = {
      apiVersion: 'node.k8s.io/v1',
      kind: 'RuntimeClass',
      metadata,
      overhead: { podFixed: { [DISK]: '24Mi' } },
    };
    const { workloads } = await readContent(
      documents(pod('p', { ...GOOD_SPEC, runtimeClassName: 'vm' }), runtimeClass),
    );
    expect(workloads[0]!.evaluation.pods[0]!.footprint.total('requests', DISK).value!.canonical()).toBe('124Mi');
  });
});

describe('folders', () => {
  test('are searched in order for YAML and JSON, each file once', async () => {
    const named = (name: string) => pod(name, GOOD_SPEC);
    const folder = folderWith({
      'b.yml': named('b'),
      'a/deep/a.json': named('a'),
      'c.yaml': named('c'),
      'notes.txt': named('text'),
      '.git/x.yaml': named('hidden'),
      'node_modules/x.yaml': named('package'),
      'chart/templates/x.yaml': '{{ broken',
      'chart/Chart.yaml': 'apiVersion: v2\nname: chart\n',
      'chart/values.yaml': 'kind: DaemonSet\nimage: x\n',
    });
    symlinkSync(folder, join(folder, 'a/loop'));
    symlinkSync('nowhere', join(folder, 'dangling'));
    const { manifests, workloads } = await read([folder, join(folder, 'b.yml')], { exclude: ['*/templates'] });
    expect(workloads.map(({ identity }) => identity.name)).toEqual(['a', 'b', 'c']);
    expect(manifests).toMatchObject({ errors: [], skipped: 2, files: 5 });
  });

  test('an unknown kind is listed only if it holds containers', async () => {
    const custom = (kind: string, spec: object) => ({ ...deployment('x', spec), apiVersion: 'example.com/v1', kind });
    const { manifests } = await readContent(listOf(custom('Runner', BAD_SPEC), custom('Backup', {})));
    expect(manifests.unchecked.map(({ identity }) => identity.kind)).toEqual(['Runner']);
  });
});

test.each([
  ['Pod', { namespace: 'shop' }],
  ['Pod', { name: '' }],
  ['LimitRange', undefined],
])('a %s with the metadata %j is refused for its name', async (kind, metadata) => {
  const spec = kind === 'Pod' ? GOOD_SPEC : { limits: [] };
  const { errors } = await readContent({ apiVersion: 'v1', kind, metadata, spec });
  expect(errors).toEqual([`the ${kind} has no name; set metadata.name`]);
});

test.each([
  'routers:\n  {{ range $site := .sites }}\n  {{ $site }}:\n    kind: Rule\n  {{ end }}\n---\n{{ if .more }}\na: 1\n',
  'hosts:\n{% for host in hosts %}\n  - {{ host }}\n{% endfor %}\n',
  '<% if production %>\npool: 5\n<% end %>\n',
])('a template that makes no Kubernetes object is skipped: %j', async (text) => {
  const { errors, manifests } = await readContent(text);
  expect([errors, manifests.skipped]).toEqual([[], 1]);
});

test('a release whose kind is misspelt does not pass as an object with no pods', async () => {
  const { errors } = await readContent({ apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'Helmrelease' });
  expect(errors).toEqual(['"Helmrelease" is not a kind; write HelmRelease']);
});

describe('text that cannot be read', () => {
  const HELM = 'this is an unrendered Helm template, or another kind of template; render it first';
  test.each([
    ['a: 1\n\tb: 2\n', '2:1 cannot be parsed: tab characters must not be used in indentation; indent with spaces'],
    [
      `${POD}---\na: "x\n`,
      '13:6 cannot be parsed: unexpected end of the stream within a double quoted scalar; close the quote',
    ],
    [`{{- if .Values.enabled }}\n${POD}{{- end }}\n`, `1:1 ${HELM}`],
    [POD.replace('name: app', 'name: {{ include "name" . }}'), `4:9 ${HELM}`],
    [POD.replace('100Mi', '"{{ .Values.disk }}"'), `11:11 ${HELM}`],
    ['a: "{{ $labels.pod }}"\nkind: A\nc: 1\n d: 2\n', '4:3 cannot be parsed: bad indentation of a mapping entry'],
    [`\`\`\`yaml\n${POD}\`\`\`\n`, '1:1 this is a Markdown code fence'],
    [POD.replace('apiVersion: ', 'apiVersion:\u00a0'), '1:12 this is a no-break space'],
    [`// comment\n${JSON.stringify(pod('a', {}), null, 2)}`, '1:1 JSON has no comments'],
    ['a: 1\n<<<<<<< HEAD\nb: 1\n=======\n', '2:1 this is an unresolved merge conflict'],
    [`${POD}...\n${POD}`, '13:1 kubectl would silently ignore the document that starts here'],
    [`--- ${POD}`, '1:1 kubectl allows only a comment after ---'],
    [Buffer.from(POD, 'utf16le'), '1:2 cannot be parsed: null byte is not allowed in input; save the file as UTF-8'],
  ])('%j', async (content, error) => {
    expect((await firstError(content)).slice(0, error.length)).toBe(error);
  });

  test("a template is named once, and a broken document does not hide the file's others", async () => {
    const { errors, workloads } = await readContent(`a: {{ .Values.a }}\n---\n${POD}---\nb: {{ .Values.b }}\n`);
    expect([errors.length, workloads.length]).toEqual([1, 1]);
  });
});

describe('limits', () => {
  const doubling = (entry: (previous: string) => string) =>
    `a0: &a0 {x: y}\n${Array.from({ length: 60 }, (_, n) => `a${n + 1}: &a${n + 1} ${entry(`*a${n}`)}\n`).join('')}`;

  test.each([
    [
      'an alias bomb',
      doubling((alias) => `[${alias}, ${alias}]`),
      'aliases expand the document by more than 200 times',
    ],
    ['a merge bomb', doubling((alias) => `{<<: [${alias}, ${alias}]}`), 'aliases expand the document'],
    [
      'a long string, repeated',
      `a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(1000)}]`,
      'aliases expand the document',
    ],
    ['a cycle', 'a: &a\n  b: [*a]\n', 'this alias is inside its own anchor'],
    ['deep YAML', `a: ${'['.repeat(100_000)}`, 'the document nests more than 500 levels deep'],
    ['deep JSON', `${'{"a":'.repeat(100_000)}1${'}'.repeat(100_000)}`, 'the document nests more than 500 levels deep'],
  ])('%s is refused', async (_, content, error) => {
    expect(await firstError(content)).toContain(error);
  });

  test('heavy but honest use of anchors and nesting passes', async () => {
    const containers = Array.from({ length: 1000 }, (_, index) => `  - {<<: *base, name: c${index}}\n`).join('');
    const base = `&base ${JSON.stringify({ ...GOOD_SPEC.containers[0], args: ['x'.repeat(2000)] })}`;
    const deep = `${'['.repeat(400)}${']'.repeat(400)}`;
    const { errors } = await readContent(
      `apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nstatus: ${deep}\nspec:\n  containers:\n  - ${base}\n${containers}`,
    );
    expect(errors).toEqual([]);
  });

  test("an oversized List is refused unparsed, and the file's other documents are read", async () => {
    const { errors, workloads } = await readContent(
      `kind: List\nitems: [\n${' '.repeat(64 * 1024 * 1024)}\n---\n${POD}`,
    );
    expect([errors, workloads.length]).toEqual([
      [expect.stringMatching(/^the document is larger than 64 MiB; split it/)],
      1,
    ]);
  });

  test('an oversized file is refused unread', async () => {
    const file = join(folderWith({ 'big.yaml': '' }), 'big.yaml');
    truncateSync(file, 256 * 1024 * 1024 + 1);
    expect((await read([file])).manifests.errors).toMatchObject([{ message: 'it is larger than 256 MiB' }]);
  });
});

describe('the place of a field', () => {
  const text = `apiVersion: v1
kind: Pod
spec:
  containers:
  - &base
    image: i
    name: app # the first
    resources:
      limits: {memory: 1Gi}
  - <<: *base
    name: copy
  - image: i
    name: bare
  tolerations:
  - operator: Exists
metadata: {name: a}
`;
  const containers = ['spec', 'containers'];
  test.each([
    [[...containers, 0, 'resources', 'limits', 'memory'], '9:16 memory: 1Gi', []],
    [[...containers, 0, 'resources', 'requests', 'cpu'], '8:5 resources', ['requests', 'cpu']],
    [[...containers, 1, 'resources', 'limits', 'memory'], '9:16 memory: 1Gi', []],
    [[...containers, 1, 'name'], '11:5 name: copy', []],
    [[...containers, 2, 'resources'], '13:5 name: bare', ['resources']],
    [['spec', 'tolerations', 0], '15:5 operator: Exists', []],
    [['status', 'phase'], '2:1 kind: Pod', ['status', 'phase']],
  ])('%j is %s', async (field, expected, missing) => {
    const place = (await readContent(text)).workloads[0]!.locate(field);
    const { line, column, excerpt } = place.position!;
    expect([`${line}:${column} ${excerpt!.marked}`, place.missing]).toEqual([expected, missing]);
  });
});
