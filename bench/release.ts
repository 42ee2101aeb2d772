import assert from 'node:assert/strict';
import { folderWith, listOf } from '../test/support/files/check.js';
import { CLI } from '../test/support/processes.js';
import { timeCommand } from './command.js';
import { requestFile } from './load.js';
import { interleaved, median, type Measure } from './measure.js';
import { RELEASE, releaseCli } from './release-build.js';
import { variedReview } from './reviews.js';
import { startGuard, startRelease } from './servers.js';
import { copiesOf, sideBySide } from './side-by-side.js';
import { workload, yaml } from './workloads.js';

const VARIANTS = 500;

const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

/** A Deployment with the objects that usually come with one. */
function application(index: number): object[] {
  const { name, namespace } = workload(index).metadata;
  const of = (kind: string, rest = {}) => ({ apiVersion: 'v1', kind, metadata: { name, namespace }, ...rest });
  const spec = { selector: { app: name }, ports: [{ name: 'http', port: 80, targetPort: 8080 }] };
  return [workload(index), of('Service', { spec }), of('ServiceAccount')];
}

async function checking(name: string, files: Record<string, string>, rounds: number): Promise<Measure> {
  const folder = folderWith(files);
  const check = (cli: string) => () => timeCommand(process.execPath, [cli, 'check', folder]);
  const { ours, theirs } = await interleaved(rounds, { ours: check(CLI), theirs: check(releaseCli()) });
  const [count, released] = [ours, theirs].map(([first]) => first!.stdout().trimEnd().split('\n').at(-1));
  assert.match(count!, /^\d+ errors and/);
  assert.equal(count, released);

  const ratio = median(ours.map(({ milliseconds }, round) => milliseconds / theirs[round]!.milliseconds));
  const [our, their] = [ours, theirs].map((all) => median(all.map(({ milliseconds }) => milliseconds)).toFixed(0));
  return {
    name: `check of ${name}, against ${RELEASE}`,
    result: `${ratio.toFixed(2)} times (${our} ms against ${their} ms)`,
    target: { text: 'at most 1', met: ratio <= 1 },
  };
}

async function measureCheck(): Promise<Measure[]> {
  const text = (index: number) => application(index).map(yaml).join('---\n');
  return [
    await checking('one file', { 'web.yaml': text(0) }, 61),
    await checking('1,000 files', Object.fromEntries(times(1000, (index) => [`${index}.yaml`, text(index)])), 21),
    await checking('12,000 documents', { 'all.yaml': times(4000, text).join('---\n') }, 15),
    await checking('a List of 12,000', { 'all.yaml': yaml(listOf(...times(4000, application).flat())) }, 15),
  ];
}

async function measureWebhook(): Promise<Measure[]> {
  const [ours, theirs] = [await copiesOf(startGuard), await copiesOf(startRelease)];
  const measures: Measure[] = [];
  for (const kind of ['passing', 'denied', 'patched'] as const) {
    const route = kind === 'patched' ? 'mutate' : 'validate';
    for (const server of [...ours, ...theirs]) {
      const { allowed, patch } = (await server.post(route, variedReview(kind, 0))).body.response;
      assert.deepEqual([allowed, patch !== undefined], [kind !== 'denied', kind === 'patched']);
    }
    const file = requestFile(times(VARIANTS, (index) => [`/${route}`, variedReview(kind, index)]));
    const { ratio, result } = await sideBySide(ours, theirs, file);
    const target = { text: 'at least 100%', met: ratio >= 1 };
    measures.push({ name: `/${route}, ${kind} pod: requests, of those of ${RELEASE}`, result, target });
  }
  await Promise.all([...ours, ...theirs].map((server) => server.stop()));
  return measures;
}

export async function measure(): Promise<Measure[]> {
  return [...(await measureCheck()), ...(await measureWebhook())];
}
