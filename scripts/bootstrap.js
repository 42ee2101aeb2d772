// Installs and builds whatever is missing or stale. Plain JavaScript, because it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function npm(...args) {
  const { status } = spawnSync('npm', args, { stdio: ['ignore', 2, 2], shell: process.platform === 'win32' });
  if (status === 0) return;
  console.error(`"npm ${args.join(' ')}" failed; its output is above.`);
  process.exit(status ?? 1);
}

function isInstalled([folder, { version, optional }]) {
  const manifest = `${folder}/package.json`;
  return folder === '' || optional || (modified(manifest) > 0 && readJson(manifest).version === version);
}

if (!Object.entries(readJson('package-lock.json').packages).every(isInstalled)) {
  console.error('Installing dependencies...');
  // Under `npm install -g git+URL` this inherits the global flag.
  npm('ci', '--include=dev', '--global=false', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
}

const sources = readdirSync('src', { recursive: true }).map((name) => `src/${name}`);
const built = Math.min(modified('dist/cli.js'), modified('dist/types/index.d.ts'));
if ([...sources, 'scripts/build.js', 'package-lock.json'].some((path) => modified(path) > built)) {
  console.error('Building...');
  npm('run', '--silent', 'build');
}
