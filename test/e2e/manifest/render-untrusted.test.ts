import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { dump } from 'js-yaml';
import { create } from 'tar';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import {
  chart,
  checkIn,
  reportIn,
  repositoryWith,
  resourcesPatch,
  undeclared,
} from '../../support/files/check-repos.js';
import { folderWith, type Content } from '../../support/files/check.js';
import { CLI, Daemon, eventually, scratchFolder } from '../../support/processes.js';
import { lacks } from '../../support/programs.js';

function packed(files: Record<string, Content>): Buffer {
  const [cwd, file] = [folderWith(files), join(scratchFolder(), 'chart.tgz')];
  create({ cwd, file, gzip: true, sync: true }, Object.keys(files));
  return readFileSync(file);
}

// Every address that a program is given here is this server's.
const asked: string[] = [];
const served: Record<string, string | Buffer> = {};
const server = createServer(({ url = '' }, response) => {
  asked.push(url);
  response.writeHead(url in served ? 200 : 404).end(served[url]);
}).listen(0, '127.0.0.1');
await once(server, 'listening');
const URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
Object.assign(served, {
  '/web.yaml': undeclared('web'),
  '/schema.json': '{}',
  '/db-1.0.0.tgz': packed(chart('db', 'db')),
  '/index.yaml': dump({
    apiVersion: 'v1',
    entries: { db: [{ apiVersion: 'v2', name: 'db', version: '1.0.0', urls: [`${URL}/db-1.0.0.tgz`] }] },
  }),
});
afterAll(() => void server.close());
beforeEach(() => void (asked.length = 0));

const programs = ['helm', 'kustomize', 'git'];
const kustomization = (content: object, more = {}) => ({
  'app/kustomization.yaml': dump({ namespace: 'shop', resources: ['web.yaml'], ...content }),
  'app/web.yaml': undeclared('local'),
  ...more,
});
const SCHEMA = JSON.stringify({ properties: { a: { $ref: `${URL}/schema.json` } } });
const REMOTE_DB = { name: 'db', version: '1.0.0' };
const PATCHER = { apiVersion: 'builtin', kind: 'PatchTransformer', metadata: { name: 'p' }, path: `${URL}/web.yaml` };
const listing = (folder: string) => readdirSync(folder, { recursive: true }).sort();

describe.skipIf(lacks('helm', 'kustomize'))('nothing is fetched without --allow-remote', () => {
  const inner = packed({ ...chart('inner', 'inner'), 'inner/values.schema.json': SCHEMA });
  test.each<[string, Record<string, Content>, number]>([
    ['a resource', kustomization({ resources: [`${URL}/web.yaml`] }), 1],
    ['a key in another case', { 'app/kustomization.yaml': `Resources: [${URL}/web.yaml]` }, 1],
    ['a Git base', kustomization({ resources: [`${URL}/org/repo.git//base?ref=main`] }), 2],
    [
      'a base of a base',
      kustomization({ resources: ['../base'] }, { 'base/kustomization.yaml': `bases: [${URL}/web.yaml]` }),
      1,
    ],
    ['a patch', kustomization({ patches: [{ path: `${URL}/web.yaml` }] }), 2],
    ["a generator's file", kustomization({ configMapGenerator: [{ name: 'a', files: [`key=${URL}/web.yaml`] }] }), 1],
    ['an OpenAPI schema', kustomization({ openapi: { path: `${URL}/schema.json` } }), 1],
    ["a transformer's file", kustomization({ transformers: ['t.yaml'] }, { 'app/t.yaml': dump(PATCHER) }), 2],
    ["an inline transformer's file", kustomization({ transformers: [dump(PATCHER)] }), 2],
    ['a chart in a kustomization', kustomization({ helmCharts: [{ ...REMOTE_DB, repo: URL }] }), 1],
    ['a dependency', chart('web', 'web', { dependencies: [{ ...REMOTE_DB, repository: URL }] }), 1],
    ['a schema', { ...chart('web', 'web'), 'web/values.schema.json': SCHEMA }, 1],
    [
      'a schema in an archive in an archive',
      { ...chart('web', 'web'), 'web/charts/db.tgz': packed({ ...chart('db', 'db'), 'db/charts/inner.tgz': inner }) },
      1,
    ],
    [
      'a schema of an inflated chart',
      kustomization(
        { helmCharts: [{ name: 'db' }] },
        { ...chart('app/charts/db', 'db'), 'app/charts/db/values.schema.json': SCHEMA },
      ),
      1,
    ],
  ])('%s', async (_, files, statusWhenAllowed) => {
    const cwd = repositoryWith(files);
    const before = listing(cwd);
    expect(await reportIn(cwd, ['.'], { programs })).toMatchObject({
      status: 2,
      errors: [expect.stringContaining('pass --allow-remote')],
    });
    expect(asked).toEqual([]);
    // The same input does make the program ask, and then nothing is saved in the repository.
    const allowed = await reportIn(cwd, ['.', '--allow-remote'], { programs });
    expect([allowed.status, asked.length > 0, listing(cwd)], allowed.errors.join()).toEqual([
      statusWhenAllowed,
      true,
      before,
    ]);
  });

  test.each(['github.com/org/repo/base', 'git@git.invalid:org/repo', 'ssh://git.invalid/repo'])(
    '%s is remote',
    async (base) => {
      const cwd = repositoryWith(
        kustomization({ resources: [base] }, { 'app/github.com/org/repo/base/kustomization.yaml': '{}' }),
      );
      expect((await reportIn(cwd, ['app'], { programs: [] })).errors).toEqual([
        expect.stringContaining(' is remote; '),
      ]);
    },
  );

  test('what is local is checked beside what is remote, though a patch is for the remote part', async () => {
    const patches = [{ path: 'remote.yaml' }, { path: 'local.yaml' }];
    const cwd = repositoryWith({
      ...kustomization({ resources: ['web.yaml', 'sized.yaml', `${URL}/web.yaml`, '../queue'], patches }),
      'app/sized.yaml': undeclared('sized'),
      'app/local.yaml': resourcesPatch('sized', { requests: { 'ephemeral-storage': '1Gi' } }),
      'app/remote.yaml': resourcesPatch('db', {}),
      'queue/kustomization.yaml': dump({ helmCharts: [{ ...REMOTE_DB, repo: URL }] }),
    });
    const { json, errors } = await reportIn(cwd, ['.'], { programs });
    expect(json.findings).toMatchObject([{ name: 'local', namespace: 'shop', file: 'app/web.yaml' }]);
    expect([errors, asked]).toEqual([Array(2).fill(expect.stringContaining(' is remote; ')), []]);
  });

  test("an address's credentials are not printed", async () => {
    const cwd = repositoryWith(
      kustomization({ resources: [`${URL.replace('//', '//me:hunter2@')}/web.yaml?token=hunter2`] }),
    );
    const { stdout, stderr } = await checkIn(cwd, ['.', '-o', 'json']);
    expect(stderr).toContain(' is remote');
    expect(stdout + stderr).not.toContain('hunter2');
  });
});

describe.skipIf(lacks('helm', 'kustomize'))('a repository cannot', () => {
  const inflating = (settings: object, more = {}) =>
    kustomization({ helmCharts: [{ name: 'db', ...settings }], ...more }, chart('app/charts/db', 'db'));
  const annotations = { 'config.kubernetes.io/function': 'exec: {path: ./plugin}' };
  const plugin = { apiVersion: 'example.com/v1', kind: 'Mine', metadata: { name: 'a', annotations } };
  test.each([
    ['run a plugin', kustomization({ generators: [dump(plugin)] }), 'plugins are never run'],
    ['give Helm a flag', inflating({ releaseName: '--post-renderer=./plugin' }), 'for a flag'],
    ['give Helm its plugins', inflating({}, { helmGlobals: { configHome: 'home' } }), 'make Helm run a plugin'],
    ['mix a remote base with Helm', inflating({}, { resources: [`${URL}/web.yaml`] }), 'could make Helm run a program'],
    ['have a chart pulled elsewhere', kustomization({ helmCharts: [{ name: '../db', repo: URL }] }), 'or a path'],
    [
      'read a file through a schema',
      { ...chart('web', 'web'), 'web/values.schema.json': { $ref: 'file:///a.json' } },
      'refers to',
    ],
    [
      'unpack without end',
      { ...chart('web', 'web'), 'web/charts/a.tgz': gzipSync(Buffer.alloc(101 << 20)) },
      'more than 100 MiB',
    ],
  ])('%s', async (_, files, cause) => {
    expect((await reportIn(repositoryWith(files), ['.', '--allow-remote'])).errors).toEqual([
      expect.stringContaining(cause),
    ]);
    expect(asked).toEqual([]);
  });

  test('read through a link that leaves it, or that enters .git', async () => {
    const outside = folderWith({ 'kustomization.yaml': 'resources: [a.txt]', 'a.txt': undeclared('private') });
    const cwd = repositoryWith({ ...chart('web', 'web'), '.git/config': '', 'notes.txt': '' });
    for (const [target, status] of [
      [join(outside, 'a.txt'), 2],
      ['../.git/config', 2],
      ['../notes.txt', 1],
    ] as const) {
      symlinkSync(target, join(cwd, 'web/data'));
      const { errors, ...report } = await reportIn(cwd, ['web']);
      expect([report.status, errors.map((error) => /^web\/data .*leads out/.test(error))]).toEqual([
        status,
        status === 2 ? [true] : [],
      ]);
      rmSync(join(cwd, 'web/data'));
    }
    symlinkSync(outside, join(cwd, 'base'));
    for (const base of ['../base', join('../..', outside.split('/').at(-1)!), outside]) {
      const app = join(cwd, 'web/kustomization.yaml');
      writeFileSync(app, dump({ namespace: 'a', resources: [base] }));
      expect(await reportIn(cwd, [app])).toMatchObject({
        findings: [],
        errors: [expect.stringContaining('leads out of the repository')],
      });
    }
  });

  test.runIf(process.platform === 'linux').each([
    ['bit by bit', '{{ $all := list }}{{ range until 80 }}{{ $all = append $all (repeat 10000000 "x") }}{{ end }}'],
    ['at once', '# {{ repeat 2000000000 "x" | len }}'],
  ])("take the machine's memory %s", async (_, template) => {
    const cwd = repositoryWith({ ...chart('web', 'web'), 'web/templates/large.yaml': template });
    expect((await reportIn(cwd, ['.', '--render-memory', '512Mi'])).errors).toEqual([
      expect.stringContaining('it needed more than 512Mi of memory; raise --render-memory'),
    ]);
  });

  test('run for ever', async () => {
    const loop = '{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}';
    const cwd = repositoryWith({ ...chart('web', 'web'), 'web/templates/loop.yaml': loop });
    expect((await reportIn(cwd, ['.', '--render-timeout', '1s'])).errors).toEqual([
      expect.stringContaining('it took longer than 1s; raise --render-timeout'),
    ]);
  });
});

describe('with a stand-in for helm', () => {
  function standIn(script: string) {
    const folder = folderWith({ helm: `#!${process.execPath}\nconst fs = require('fs');\n${script}` });
    chmodSync(join(folder, 'helm'), 0o755);
    return folder;
  }
  const cwd = () => repositoryWith(chart('web', 'web'));

  test("it gets none of the user's environment, and its folder is removed", async () => {
    const PATH = standIn("fs.writeFileSync(__dirname + '/env', JSON.stringify(process.env))");
    const TMPDIR = scratchFolder();
    await checkIn(cwd(), ['.'], {
      env: { PATH: `.:${PATH}`, TMPDIR, TOKEN: 'hunter2', HELM_PLUGINS: 'hunter2', KUBECONFIG: 'hunter2' },
    });
    const seen = readFileSync(join(PATH, 'env'), 'utf8');
    expect(seen).not.toContain('hunter2');
    expect(JSON.parse(seen)).toMatchObject({ PATH, HOME: expect.stringContaining(TMPDIR), GIT_ALLOW_PROTOCOL: 'none' });
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test('its output is limited', async () => {
    const PATH = standIn("process.stdout.write(Buffer.alloc(65 << 20, '#'))");
    expect((await reportIn(cwd(), ['.'], { env: { PATH } })).errors).toEqual([
      expect.stringContaining('larger than 64 MiB'),
    ]);
  });

  test('a signal stops it too, and leaves no folder', async () => {
    const PATH = standIn("fs.writeFileSync(__dirname + '/pid', String(process.pid)); setTimeout(() => {}, 100_000)");
    const TMPDIR = scratchFolder();
    const check = new Daemon(process.execPath, [CLI, 'check', '.'], { cwd: cwd(), env: { PATH, TMPDIR } });
    await check.ready(() => existsSync(join(PATH, 'pid')) && readFileSync(join(PATH, 'pid'), 'utf8') !== '');
    await check.stop('SIGTERM');
    expect([check.child.signalCode, readdirSync(TMPDIR)]).toEqual(['SIGTERM', []]);
    await eventually(() => expect(() => process.kill(Number(readFileSync(join(PATH, 'pid'), 'utf8')), 0)).toThrow());
  });
});
