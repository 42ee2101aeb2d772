import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkIn, undeclared } from '../../support/files/check-repos.js';
import { folderWith } from '../../support/files/check.js';

async function recorded(more = {}) {
  const cwd = folderWith({ 'b.yaml': undeclared('b'), 'a.yaml': `${undeclared('z')}---\n${undeclared('a')}`, ...more });
  const run = (...args: string[]) => checkIn(cwd, args, { programs: [] });
  return {
    path: (name: string) => join(cwd, name),
    run,
    written: await run('.', '--write-baseline', 'known.json'),
    check: (...args: string[]) => run('.', '--baseline', 'known.json', ...args),
    text: () => readFileSync(join(cwd, 'known.json'), 'utf8'),
  };
}

const entry = (source: string, name: string) =>
  `    { "source": "${source}", "kind": "Deployment", "namespace": "default", "name": "${name}", ` +
  '"rule": "ephemeral-storage-request", "subject": "container/app", "resource": "ephemeral-storage" }';

test('is sorted, with a version and one line for each finding', async () => {
  const { written, text } = await recorded();
  expect(written).toMatchObject({
    status: 0,
    stdout: 'No new findings in 3 workloads.\nRecorded 3 findings in known.json.\n',
  });
  const entries = [entry('a.yaml', 'a'), entry('a.yaml', 'z'), entry('b.yaml', 'b')];
  expect(text()).toBe(`{\n  "ephemeralGuardBaseline": 1,\n  "findings": [\n${entries.join(',\n')}\n  ]\n}\n`);
});

test('outlasts moved lines, a moved file, and being saved on Windows', async () => {
  const { check, path, text } = await recorded();
  writeFileSync(path('a.yaml'), `# New\n${undeclared('a')}---\n${undeclared('z')}`);
  renameSync(path('b.yaml'), path('c.yaml'));
  writeFileSync(path('known.json'), `\ufeff${text().replaceAll('\n', '\r\n')}`);
  expect(await check()).toMatchObject({
    status: 0,
    stdout: 'No new findings in 3 workloads.\nHidden: 3 findings by the baseline.\n',
  });
});

test('a new container, or a copy of a workload, is new', async () => {
  const { check, run, path } = await recorded();
  writeFileSync(path('b.yaml'), undeclared('b').replace('containers:\n', 'containers:\n        - {name: new}\n'));
  writeFileSync(path('0.yaml'), undeclared('a'));
  const { status, stdout } = await check('-o', 'json');
  expect([status, JSON.parse(stdout).findings.map(({ file, subject }: any) => `${file} ${subject}`)]).toEqual([
    1,
    ['0.yaml app', 'b.yaml new'],
  ]);
  expect((await run('0.yaml', '--baseline', 'known.json')).status).toBe(1);
});

test('names the entries that are no longer needed, and counts what exemptions hid', async () => {
  const { check, path } = await recorded();
  rmSync(path('b.yaml'));
  writeFileSync(path('.policy.yaml'), 'exemptions: [{reason: old, namespaces: [default], workloads: [Deployment/z]}]');
  expect(await check('--policy', '.policy.yaml')).toMatchObject({
    status: 0,
    stdout: `No new findings in 2 workloads.
Hidden: 1 finding by the baseline and 1 finding by exemptions.
2 baseline entries are no longer needed. Run --write-baseline again to remove:
  - ephemeral-storage-request for container/app in Deployment default/z (a.yaml)
  - ephemeral-storage-request for container/app in Deployment default/b (b.yaml)
`,
  });
});

test('the entries of a file that was not checked are neither named nor dropped', async () => {
  const { check, run, path, text } = await recorded();
  const before = text();
  expect((await run('a.yaml', '--baseline', 'known.json')).stdout).not.toContain('no longer');
  expect((await check('--exclude', 'b.yaml')).stdout).not.toContain('no longer');
  await run('a.yaml', '--write-baseline', 'known.json');
  writeFileSync(path('b.yaml'), 'a: [');
  expect((await run('.', '--write-baseline', 'known.json')).status).toBe(2);
  expect(text()).toBe(before);
});

test.each([
  ['{"ephemeralGuardBaseline": 2}', 'it has version 2, and this release reads version 1; upgrade'],
  ['{"ephemeralGuardBaseline": 1,\n"findings": [{"source": "a"}]}', 'known.json:2:15: the entry needs a kind'],
  ['{\n<<<<<<< HEAD\n"a": 1\n=======\n"b": [\n', 'unresolved merge conflict'],
  [undeclared('a'), 'this is not a baseline'],
])('refuses to read or replace %j', async (content, message) => {
  const { written, check, text } = await recorded({ 'known.json': content });
  for (const result of [written, await check()]) {
    expect(result).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  }
  expect(text()).toBe(content);
});

test('a path that cannot be read or written is an error', async () => {
  const { run } = await recorded();
  expect((await run('.', '--baseline', 'gone.json')).stderr).toMatch(
    /^error: the baseline gone.json: there is no such file/,
  );
  for (const path of ['gone/a.json', 'a.yaml/a.json']) {
    expect((await run('.', '--write-baseline', path)).stderr).toMatch(/^error: cannot write the baseline .*\n$/);
  }
});
