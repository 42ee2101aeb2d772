import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { productSizer, replay } from '../../../bench/replay/engine.js';
import { readTrace } from '../../../bench/replay/trace.js';
import { MIB } from '../../support/monitor/pod-stats.js';
import { scratchFolder } from '../../support/processes.js';

const HEADER = 'workload,run,start_s,end_s,peak_bytes';
const TWO_RUNS = [HEADER, `a,1,0,100,${400 * MIB}`, `a,2,200,300,${400 * MIB}`];

function traceOf(text: string) {
  const file = join(scratchFolder(), 'trace.csv');
  writeFileSync(file, text);
  return readTrace(file);
}

it('misses a first run with 50Mi, and gives the second twice its peak', () => {
  const score = replay(traceOf(TWO_RUNS.join('\n')), () => productSizer({ readsAtEnd: true }));
  expect(score).toEqual({ missed: 1 / 2, unused: 400 / (50 + 800) });
});

it('reads a trace that was saved with a BOM and CRLF', () => {
  expect(traceOf(`\uFEFF${TWO_RUNS.join('\r\n')}\r\n`)).toEqual(traceOf(TWO_RUNS.join('\n')));
});

it.each([
  ['workload,peak', /:1: the header lacks start_s/],
  [`${HEADER}\na,1,50,10,5`, /:2: .* an end that is not before the start/],
  [`${HEADER}\na,1,0,10,5Mi`, /:2: .* plain numbers/],
  [HEADER, /has no runs/],
])('refuses %j', (text, message) => {
  expect(() => traceOf(text)).toThrow(message);
});
