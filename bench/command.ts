import { spawnSync } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../test/support/processes.js';

export interface CommandSample {
  milliseconds: number;
  peakMiB: number;
  status: number | null;
  stdout: () => string;
}

/** Times a whole command. GNU time (Debian's `time`) reports its peak memory. */
export function timeCommand(command: string, args: string[]): CommandSample {
  const folder = scratchFolder();
  const [output, usage] = [join(folder, 'stdout'), join(folder, 'usage')];
  // Loading extra CA certificates would add the same large constant to every Node.js start.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, KUBECONFIG: '/dev/null' };
  const stdout = openSync(output, 'w');
  const start = performance.now();
  const { status, error } = spawnSync('time', ['-q', '-f', '%M', '-o', usage, command, ...args], {
    env,
    stdio: ['ignore', stdout, 'ignore'],
  });
  const milliseconds = performance.now() - start;
  closeSync(stdout);
  if (error) throw new Error('The benchmark needs GNU time: apt-get install time');
  const peakMiB = Number(readFileSync(usage, 'utf8')) / 1024;
  return { milliseconds, peakMiB, status, stdout: () => readFileSync(output, 'utf8') };
}
