import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { folderWith, listOf } from '../test/support/files/check.js';
import { CLI } from '../test/support/processes.js';
import { timeCommand, type CommandSample } from './command.js';
import { interleaved, median, type Measure } from './measure.js';
import { workload, yaml } from './workloads.js';

const WORKLOADS = 10_000;
const JS_YAML = JSON.stringify(createRequire(import.meta.url).resolve('js-yaml'));
const LOAD = `require(${JS_YAML}).loadAll(require('fs').readFileSync(process.argv[1], 'utf8'))`;

const time = (samples: CommandSample[]) => median(samples.map(({ milliseconds }) => milliseconds));

/** Times `check` on a file of `count` workloads against another command, once its report is seen to be right. */
async function compare(name: string, file: string, count: number, peer: string[], rounds: number, most: number) {
  const check = () => timeCommand(process.execPath, [CLI, 'check', file]);
  const faulty = Math.ceil(count / 2);
  const first = check();
  assert.equal(first.status, 1);
  assert.match(
    first.stdout().slice(-80),
    new RegExp(`\n${2 * faulty} errors and ${faulty} warnings? in ${count} work`),
  );

  const samples = await interleaved(rounds, { check, peer: () => timeCommand(process.execPath, peer) });
  assert(samples.peer.every(({ status }) => status === 0));
  const [ours, theirs] = [time(samples.check), time(samples.peer)];
  const speed: Measure = {
    name,
    result: `${(ours / theirs).toFixed(2)} times (${ours.toFixed(0)} ms against ${theirs.toFixed(0)} ms)`,
    target: { text: `at most ${most} times`, met: ours <= most * theirs },
  };
  return { speed, peakMiB: Math.max(...samples.check.map(({ peakMiB }) => peakMiB)) };
}

export async function measure(): Promise<Measure[]> {
  const workloads = Array.from({ length: WORKLOADS }, (_, index) => workload(index));
  const folder = folderWith({
    one: yaml(workloads[0]),
    documents: workloads.map(yaml).join('---\n'),
    'a List': yaml(listOf(...workloads)),
  });

  const measures = [
    (await compare('check: one file, against node -e 0', join(folder, 'one'), 1, ['-e', '0'], 31, 4)).speed,
  ];
  for (const form of ['documents', 'a List']) {
    const [name, file] = [`check: 10,000 workloads as ${form}`, join(folder, form)];
    const { speed, peakMiB } = await compare(`${name}, against js-yaml`, file, WORKLOADS, ['-e', LOAD, file], 5, 3);
    const target = { text: 'under 400 MiB', met: peakMiB < 400 };
    measures.push(speed, { name: `${name}, peak memory`, result: `${peakMiB.toFixed(0)} MiB`, target });
  }
  return measures;
}
