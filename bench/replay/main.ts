// `npm run replay -- [--json] FILE...`: how well the requests that we learn fit the runs of a trace.
import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import { table } from '../../src/report/table.js';
import { messageOf } from '../../src/text/errors.js';
import { printable } from '../../src/text/escape.js';
import { productSizer, replay, type Score, type Sizer } from './engine.js';
import { readTrace, type Run } from './trace.js';

const FLAT = 50 * 2 ** 20;

function percentileSizer(): Sizer {
  const ascending: number[] = [];
  return {
    start: () => Math.max(FLAT, 1.15 * (ascending[Math.ceil(0.9 * ascending.length) - 1] ?? 0)),
    end: ({ peak }) => void ascending.splice(ascending.findLastIndex((other) => other <= peak) + 1, 0, peak),
  };
}

const SIZERS: Record<string, () => Sizer> = {
  'ephemeral-guard': () => productSizer({ readsAtEnd: true }),
  'without the last reading': () => productSizer({ readsAtEnd: false }),
  'flat 50Mi': () => ({ start: () => FLAT, end() {} }),
  '90th percentile + 15%': percentileSizer,
};

function printTable(traces: { trace: string; runs: Run[] }[]) {
  const scores = traces.map(({ runs }) => Object.values(SIZERS).map((sizer) => replay(runs, sizer)));
  const mean = (column: number, key: keyof Score) =>
    scores.reduce((sum, row) => sum + row[column][key], 0) / scores.length;
  const means = scores[0].map((_, column) => ({ missed: mean(column, 'missed'), unused: mean(column, 'unused') }));
  const cell = ({ missed, unused }: Score) => `${(missed * 100).toFixed(1)}% / ${(unused * 100).toFixed(0)}%`;
  const rows = [
    ['missed / unused', ...Object.keys(SIZERS)],
    ...traces.map(({ trace }, index) => [printable(trace), ...scores[index].map(cell)]),
    ['mean', ...means.map(cell)],
  ];
  console.log(table(rows, { right: [1, 2, 3, 4] }).join('\n'));
}

try {
  const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
  if (positionals.length === 0) throw new Error('name a trace: npm run replay -- [--json] FILE...');
  // npm runs a script in the project's folder, and says where it was called from.
  process.chdir(process.env.INIT_CWD ?? '.');
  const traces = positionals.map((file) => ({ trace: basename(file, '.csv'), runs: readTrace(file) }));
  if (!values.json) printTable(traces);
  else {
    const scores = traces.map(({ trace, runs }) => ({ trace, ...replay(runs, SIZERS['ephemeral-guard']) }));
    console.log(JSON.stringify(scores, null, 2));
  }
} catch (error) {
  console.error(`error: ${printable(messageOf(error))}`);
  process.exitCode = 2;
}
