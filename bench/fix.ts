import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, listOf } from '../test/support/files/check.js';
import { container, deployment, DISK, emptyDir, mounts, requests } from '../test/support/objects.js';
import { CLI } from '../test/support/processes.js';
import { timeCommand, type CommandSample } from './command.js';
import { interleaved, median, type Measure } from './measure.js';
import { yaml } from './workloads.js';

const WORKLOADS = 10_000;
const ROUNDS = 5;

/** A Deployment of ordinary size, whose two containers both lack a request or both have one. */
function workload(index: number, isFaulty: boolean) {
  const disk = isFaulty ? {} : { [DISK]: '100Mi' };
  const resources = { requests: { cpu: '100m', memory: '128Mi', ...disk }, limits: { memory: '512Mi' } };
  const app = container('app', {
    ports: [{ name: 'http', containerPort: 8080 }],
    env: ['REGION', 'QUEUE', 'LOG_LEVEL'].map((name) => ({ name, value: `${name.toLowerCase()}-${index}` })),
    readinessProbe: { httpGet: { path: '/ready', port: 'http' }, periodSeconds: 5 },
    resources,
    ...mounts('work'),
  });
  const spec = {
    containers: [app, container('proxy', isFaulty ? {} : requests('100Mi'))],
    volumes: [emptyDir('work')],
  };
  return deployment(`web-${index}`, spec, { namespace: `team-${index % 100}` });
}

const time = (samples: CommandSample[]) => median(samples.map(({ milliseconds }) => milliseconds));

async function compare(name: string, files: Record<string, string>, count: number): Promise<Measure> {
  const folder = folderWith(files);
  const timed = (command: string, status: number, ending: string) => () => {
    for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
    const sample = timeCommand(process.execPath, [CLI, command, folder]);
    assert.equal(sample.status, status);
    assert(sample.stdout().slice(-400).includes(ending));
    return sample;
  };
  const samples = await interleaved(ROUNDS, {
    check: timed('check', 1, `\n${2 * count} errors in`),
    fix: timed('fix', 0, `\nWrote ${2 * count} values in`),
  });
  const [fix, check] = [time(samples.fix), time(samples.check)];
  return {
    name: `fix: ${name}, against check`,
    result: `${(fix / check).toFixed(2)} times (${fix.toFixed(0)} ms against ${check.toFixed(0)} ms)`,
    target: { text: 'at most 2 times', met: fix <= 2 * check },
  };
}

/** An export of a large cluster, at 100 MB. Reading its bytes is the least that any program must do. */
async function refusal(item: object): Promise<Measure> {
  const text = yaml([item]);
  const list = `apiVersion: v1\nkind: List\nitems:\n${text.repeat(Math.ceil(100e6 / text.length))}`;
  const file = join(folderWith({ list }), 'list');
  const samples = await interleaved(ROUNDS, {
    check: () => timeCommand(process.execPath, [CLI, 'check', file, '-o', 'json']),
    read: () => timeCommand(process.execPath, ['-e', "require('fs').readFileSync(process.argv[1], 'utf8')", file]),
  });
  assert(samples.check.every((sample) => sample.stdout().includes('the document is larger than')));
  const [check, read] = [time(samples.check), time(samples.read)];
  const peakMiB = Math.max(...samples.check.map((sample) => sample.peakMiB));
  return {
    name: 'check: refusing a List of 100 MB, against reading it',
    result: `${(check / read).toFixed(2)} times (${check.toFixed(0)} ms against ${read.toFixed(0)} ms), ${peakMiB.toFixed(0)} MiB`,
    target: { text: 'at most 4 times', met: check <= 4 * read },
  };
}

export async function measure(): Promise<Measure[]> {
  // Every other one is faulty, as in the benchmark of `check`.
  const workloads = Array.from({ length: WORKLOADS }, (_, index) => workload(index, index % 2 === 0));
  const texts = workloads.map(yaml);
  const files = Object.fromEntries(texts.slice(0, 1000).map((text, index) => [`${index}.yaml`, text]));
  const allFaulty = workloads.map((_, index) => yaml(workload(index, true))).join('---\n');
  return [
    await compare('one workload', { 'one.yaml': texts[0]! }, 1),
    await compare('1,000 files', files, 500),
    await compare('10,000 workloads as documents', { 'all.yaml': texts.join('---\n') }, WORKLOADS / 2),
    await compare('10,000 workloads as a List', { 'all.yaml': yaml(listOf(...workloads)) }, WORKLOADS / 2),
    await compare('10,000 documents, all faulty', { 'all.yaml': allFaulty }, WORKLOADS),
    await refusal(workloads[0]!),
  ];
}
