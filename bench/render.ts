import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { delimiter, dirname } from 'node:path';
import { dump } from 'js-yaml';
import { chart, repositoryWith, resourcesPatch, undeclared } from '../test/support/files/check-repos.js';
import { DISK } from '../test/support/objects.js';
import { CLI } from '../test/support/processes.js';
import { installMissing, program } from '../test/support/programs.js';
import { interleaved, median, type Measure } from './measure.js';

const [CHARTS, OVERLAYS, WORKLOADS] = [20, 20, 10];
const MOST = 1.3;

const numbered = (count: number, prefix: string) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const [charts, overlays, apps] = [numbered(CHARTS, 'chart'), numbered(OVERLAYS, 'overlay'), numbered(WORKLOADS, 'app')];

const service = (name: string) =>
  dump({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { selector: { app: name }, ports: [{ port: 80 }] },
  });

/** Each render has ten Deployments and their Services. All have a finding, but for one that each overlay patches. */
function repository(): string {
  const manifests = (folder: string) =>
    apps.map((name) => [`${folder}/${name}.yaml`, `${undeclared(name)}---\n${service(name)}`]);
  return repositoryWith(
    Object.fromEntries([
      ...charts.flatMap((name) => [...Object.entries(chart(name, name)), ...manifests(`${name}/templates`).slice(1)]),
      ...manifests('base'),
      ['base/kustomization.yaml', dump({ resources: apps.map((name) => `${name}.yaml`) })],
      ...overlays.flatMap((name) => [
        [
          `${name}/kustomization.yaml`,
          dump({ resources: ['../base'], namespace: name, patches: [{ path: 'disk.yaml' }] }),
        ],
        [`${name}/disk.yaml`, resourcesPatch(apps[0]!, { requests: { [DISK]: '1Gi' } })],
      ]),
    ]),
  );
}

export async function measure(): Promise<Measure[]> {
  installMissing(['helm', 'kustomize']);
  const [helm, kustomize] = [program('helm'), program('kustomize')];
  const cwd = repository();
  const env = { PATH: [helm, kustomize].map((path) => dirname(path)).join(delimiter), KUBECONFIG: '/dev/null' };
  const run = (command: string, ...args: string[]) => spawnSync(command, args, { cwd, env, encoding: 'utf8' });
  const timed = (work: () => void) => () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  };
  const [errors, workloads] = [(CHARTS + 1) * WORKLOADS - 1, (CHARTS + 1) * WORKLOADS];
  const samples = await interleaved(5, {
    check: timed(() =>
      assert.match(
        run(process.execPath, CLI, 'check', '.').stdout,
        new RegExp(`\n${errors} errors in ${workloads} workloads.\n$`),
      ),
    ),
    byHand: timed(() => {
      for (const name of charts) assert.equal(run(helm, 'template', name).status, 0);
      for (const name of overlays) assert.equal(run(kustomize, 'build', name).status, 0);
    }),
  });
  const [ours, theirs] = [median(samples.check), median(samples.byHand)];
  return [
    {
      name: `check: ${CHARTS} charts and ${OVERLAYS} overlays, against the same renders one by one`,
      result: `${(ours / theirs).toFixed(2)} times (${ours.toFixed(0)} ms against ${theirs.toFixed(0)} ms)`,
      target: { text: `at most ${MOST} times`, met: ours <= MOST * theirs },
    },
  ];
}
