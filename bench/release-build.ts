import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../test/support/programs.js';

export const RELEASE = '9e1183a';

/** The script of the last release, which is built from git history with its own packages, once. */
export function releaseCli(): string {
  const folder = join(ROOT, '.tools', `release-${RELEASE}`);
  const cli = join(folder, 'dist/cli.js');
  if (existsSync(cli)) return cli;
  mkdirSync(folder, { recursive: true });
  const input = execFileSync('git', ['archive', RELEASE], { cwd: ROOT, maxBuffer: Infinity });
  execFileSync('tar', ['-x'], { cwd: folder, input });
  execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: folder });
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  return cli;
}
