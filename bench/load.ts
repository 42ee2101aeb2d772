import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, scratchFolder } from '../test/support/processes.js';
import { findProgram, ROOT } from '../test/support/programs.js';
import { median } from './measure.js';

export interface LoadResult {
  requests: number;
  perSecond: number;
  p99Ms: number;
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

/** A contender for `interleaved`: two seconds of load, in which no request may fail. */
export const loadOn = (url: string, file: string) => async () => {
  const result = await applyLoad(url, file, 2);
  assert.equal(result.errors, 0);
  return result;
};

const middle = (samples: LoadResult[], key: 'perSecond' | 'p99Ms') => median(samples.map((sample) => sample[key]));

/** The median of the rounds' own ratios, with the two medians behind it. */
export function compare(ours: LoadResult[], theirs: LoadResult[], key: 'perSecond' | 'p99Ms') {
  const ratio = median(ours.map((sample, round) => sample[key] / theirs[round]![key]));
  const [digits, unit] = key === 'p99Ms' ? [1, ' ms'] : [0, '/s'];
  return {
    ratio,
    values: `(${middle(ours, key).toFixed(digits)} against ${middle(theirs, key).toFixed(digits)}${unit})`,
  };
}
