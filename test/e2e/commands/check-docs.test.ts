import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { checkIn, pathWith, reportIn, repositoryWith, undeclared } from '../../support/files/check-repos.js';
import { cli } from '../../support/processes.js';
import { lacks, ROOT } from '../../support/programs.js';

const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');

function example(): string {
  const cwd = repositoryWith({});
  cpSync(join(ROOT, 'examples/ci/repository'), cwd, { recursive: true });
  return cwd;
}

describe.skipIf(lacks('helm', 'kustomize'))('the manual', () => {
  test.each([
    ['docs/check.md', 2],
    ['docs/ci.md', 3],
  ])('%s shows what its commands print', async (page, commands) => {
    const cwd = example();
    const blocks = [...read(page).matchAll(/```console\n\$ ephemeral-guard (.*)\n([^`]*)```/g)];
    expect(blocks).toHaveLength(commands);
    for (const [, args, stdout] of blocks)
      expect(await cli(args!.split(' '), { cwd, env: { PATH: pathWith('kustomize') } })).toMatchObject({
        stdout,
        stderr: '',
      });
  });

  test('names the keys of a JSON finding', async () => {
    const keys = /A finding has ([^.]*)\./.exec(read('docs/reference/json.md'))![1]!.match(/(?<=`)\w+(?=`)/g);
    expect(Object.keys((await reportIn(example(), ['.'])).json.findings[0])).toEqual(keys);
  });

  test.each([
    ['github-actions.yaml', /^::error file=new.yaml,line=15,/],
    ['gitlab-ci.yaml', /<testsuite name="new.yaml" tests="1" failures="1"/],
  ])('the command in %s fails only on a new finding', async (file, output) => {
    const args = /ephemeral-guard check ([^>\n]*)/
      .exec(read(`examples/ci/${file}`))![1]!
      .trim()
      .split(' ');
    const cwd = example();
    await checkIn(cwd, ['.', '--write-baseline', 'ephemeral-guard-baseline.json']);
    expect((await checkIn(cwd, args)).status).toBe(0);
    writeFileSync(join(cwd, 'new.yaml'), undeclared('new'));
    expect(await checkIn(cwd, args)).toMatchObject({ status: 1, stdout: expect.stringMatching(output) });
  });

  test('the pre-commit hook is given templates, helpers and patches', () => {
    const [{ files, exclude }] = load(read('.pre-commit-hooks.yaml')) as [{ files: string; exclude: string }];
    const given = ['web/templates/a.yaml', 'web/templates/_names.tpl', 'prod/disk.yml', 'prod/Kustomization'];
    const all = [...given, '.github/workflows/ci.yaml', 'README.md'];
    expect(all.filter((file) => new RegExp(files).test(file) && !new RegExp(exclude).test(file))).toEqual(given);
  });
});
