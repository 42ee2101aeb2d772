import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, scratchFolder } from '../test/support/processes.js';
import { findProgram, ROOT } from '../test/support/programs.js';

interface LoadResult {
  requests: number;
  perSecond: number;
  slowestMs: number;
  errors: number;
}

export function requestFile(requests: [path: string, body: unknown][]): string {
  const file = join(scratchFolder(), 'requests');
  writeFileSync(file, requests.map(([path, body]) => `${path} ${JSON.stringify(body)}\n`).join(''));
  return file;
}

/** Over keep-alive connections, from the core that the server is not on. */
export async function applyLoad(url: string, file: string, seconds: number, connections = 16): Promise<LoadResult> {
  if (!findProgram('wrk')) throw new Error('The benchmark needs wrk: apt-get install wrk');
  const wrk = [
    'wrk',
    '-t1',
    `-c${connections}`,
    `-d${seconds}s`,
    '--timeout=10s',
    '-s',
    join(ROOT, 'bench/load.lua'),
    url,
    '--',
    file,
  ];
  const { status, stdout, stderr } = await run('taskset', ['-c', '1', ...wrk]);
  if (status !== 0) throw new Error(`wrk failed: ${stderr}`);
  const result = JSON.parse(stdout.trim().split('\n').at(-1)!);
  return { ...result, perSecond: result.requests / result.seconds };
}
