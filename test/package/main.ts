// Installs the package as users do, outside the checkout, and tries each way in. It needs the npm registry and takes
// minutes, so it is no part of `npm test`. It works on a copy of the tracked files, which leaves dist/ alone.
import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { load } from 'js-yaml';
import { writeCertificates } from '../../scripts/local-certificates.js';
import { folderWith } from '../support/files/check.js';
import { libraryExample } from '../support/files/library-example.js';
import { send } from '../support/http.js';
import { BAD_SPEC, pod, review } from '../support/objects.js';
import { reservePorts } from '../support/ports.js';
import { Daemon, run, scratchFolder } from '../support/processes.js';
import { installMissing, program, ROOT } from '../support/programs.js';

const EXAMPLE = libraryExample();
const BAD_POD = pod('app', BAD_SPEC);

async function runOk(command: string, args: string[], cwd: string): Promise<string> {
  const { status, stdout, stderr } = await run(command, args, { cwd });
  assert.equal(status, 0, `${command} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const npm = (args: string[], cwd: string) =>
  runOk('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], cwd);

async function repositoryOfCheckout(): Promise<string> {
  const copy = scratchFolder();
  const files = (await runOk('git', ['ls-files', '-z'], ROOT)).split('\0');
  for (const file of files.filter((name) => name !== '' && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(copy, file));
  }
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'test']]) await runOk('git', args, copy);
  return copy;
}

async function tryServe(bin: string, cwd: string) {
  const { ca, certFile, keyFile } = await writeCertificates(cwd);
  const [port, metricsPort] = await reservePorts(2);
  const flags = [`--port=${port}`, `--metrics-port=${metricsPort}`, `--tls-cert=${certFile}`, `--tls-key=${keyFile}`];
  const server = new Daemon(join(bin, 'ephemeral-guard'), ['serve', '--policy=policy.yaml', ...flags], { cwd });
  await server.ready(async () => (await send(`http://127.0.0.1:${metricsPort}/readyz`)).status === 200);
  const { body } = await send(`https://127.0.0.1:${port}/validate`, { ca }, review(BAD_POD));
  await server.stop();
  assert.equal(body.response.status.code, 403);
}

async function tryCommands(bin: string, cwd: string) {
  const options = { cwd, env: { PATH: bin + delimiter + process.env.PATH } };
  for (const [command, ...args] of [['ephemeral-guard'], [program('kubectl'), 'ephemeral-guard']]) {
    const { status, stdout } = await run(command!, [...args, 'check', 'pod.json', '--policy=policy.yaml'], options);
    assert.deepEqual([status, stdout.trimEnd().split('\n').at(-1)], [1, '2 errors in 1 workload.']);
  }
  // It gets as far as the kubeconfig only once the Kubernetes client has loaded.
  assert.match((await run('ephemeral-guard', ['nodes', '--kubeconfig=gone'], options)).stderr, /^error: .*gone/);
  await tryServe(bin, cwd);
}

async function tryLibrary(cwd: string) {
  assert.equal(await runOk(process.execPath, ['example.js'], cwd), EXAMPLE.output);
  const strict = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', '--skipLibCheck', 'false'];
  await runOk(join(ROOT, 'node_modules/.bin/tsc'), [...strict, 'example.ts'], cwd);
  const schema = readFileSync(join(cwd, 'node_modules/ephemeral-guard/dist/policy.schema.json'), 'utf8');
  assert.equal(JSON.parse(schema).title, 'ephemeral-guard policy');
}

async function tryInstall(name: string, from: string) {
  const project = folderWith({
    'package.json': { private: true, type: 'module' },
    'example.js': EXAMPLE.code,
    // If the types were missing, or `any`, the expected error would not come.
    'example.ts': `${EXAMPLE.code}\n// @ts-expect-error\nconst wrong: number = evaluate({}).findings[0]!.rule;\n`,
    'policy.yaml': 'mode: enforce\n',
    'pod.json': BAD_POD,
  });
  await npm(['install', from], project);
  await tryCommands(join(project, 'node_modules/.bin'), project);
  await tryLibrary(project);
  console.log(`From ${name}: serve, check, the kubectl plugin, the library and its types work.`);
}

/** As pre-commit runs it: from a fresh clone, in the user's repository. It leaves the clone installed. */
async function tryHook(clone: string) {
  const [{ entry }] = load(readFileSync(join(clone, '.pre-commit-hooks.yaml'), 'utf8')) as [{ entry: string }];
  const cwd = folderWith({ 'values.yaml': 'replicas: 1', 'pod.json': BAD_POD });
  await runOk(join(clone, entry), ['values.yaml'], cwd);
  assert.equal((await run(join(clone, entry), ['values.yaml', 'pod.json'], { cwd })).status, 1);
  console.log('The pre-commit hook builds a fresh clone and checks.');
}

installMissing(['kubectl']);
const repository = await repositoryOfCheckout();
await tryInstall('a git+file:// URL', `git+${pathToFileURL(repository)}`);

await tryHook(repository);
await npm(['pack'], repository);
await tryInstall(
  'npm pack',
  join(
    repository,
    readdirSync(repository).find((name) => name.endsWith('.tgz'))!,
  ),
);
