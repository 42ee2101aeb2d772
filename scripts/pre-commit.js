#!/usr/bin/env node
// The pre-commit hook. `language: node` would install us with `npm install -g GIT_URL`, which npm cannot do for a package
// that needs building. So this builds pre-commit's own clone, on its first run, and checks from there.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

function node(script, ...args) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  return spawnSync(process.execPath, [path, ...args], { stdio: 'inherit' }).status ?? 2;
}

// A commit may well touch no manifest.
const check = ['../dist/cli.js', 'check', '--changed', '--allow-empty'];
process.exitCode = node('bootstrap.js') || node(...check, ...process.argv.slice(2));
