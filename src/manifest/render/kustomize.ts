import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Input } from '../origin.js';
import { Source } from '../source.js';
import { requireSafe } from './chart-guard.js';
import { readChart } from './chart.js';
import type { Kustomization } from './kustomization.js';
import { KustomizeTracer, type SourceFiles } from './kustomize-trace.js';
import type { RenderContext } from './options.js';
import { findProgram, RenderFailure, type Sandbox } from './sandbox.js';

/** The program and its first argument. */
export function findKustomize(): [program: string, command: string] | undefined {
  const [kustomize, kubectl] = [findProgram('kustomize'), findProgram('kubectl')];
  if (kustomize !== undefined) return [kustomize, 'build'];
  return kubectl === undefined ? undefined : [kubectl, 'kustomize'];
}

export async function buildKustomization(
  top: Kustomization,
  context: RenderContext,
  sandbox: Sandbox,
  files: SourceFiles,
): Promise<Input> {
  const { repository } = context;
  const [program, command] = findKustomize() ?? [];
  if (program === undefined || command === undefined) {
    throw new RenderFailure('neither kustomize nor kubectl is on PATH', 'install one of them, or --exclude the folder');
  }
  const { family } = top;
  const charts = family.flatMap((member) => member.charts);
  const pullsChart = family.some((member) => member.pullsChart);
  const helmFlags: string[] = [];
  if (pullsChart || charts.length > 0) {
    const helm = findProgram('helm');
    if (helm === undefined) throw new RenderFailure('it inflates a chart, and helm is not on PATH', 'install Helm');
    if (family.some(({ hasRemoteBase }) => hasRemoteBase)) {
      const fix = 'copy the base into the repository, or pipe the output of kustomize in';
      throw new RenderFailure('it inflates a chart, and its remote base could make Helm run a program', fix);
    }
    for (const chart of charts) await requireSafe(readChart(chart, repository), context);
    helmFlags.push('--enable-helm', `--helm-command=${helm}`);
  }
  // kustomize saves a chart that it pulls beside the kustomization.
  if (pullsChart) for (const path of [...family.flatMap((member) => member.files), ...charts]) sandbox.copy(path);

  // An overlay of our own makes kustomize note the file that each object came from.
  const overlay = join(sandbox.folder, 'overlay');
  const included = relative(overlay, pullsChart ? sandbox.pathOfCopy(top.folder) : top.folder);
  const content = { [top.isComponent ? 'components' : 'resources']: [included], buildMetadata: ['originAnnotations'] };
  mkdirSync(overlay);
  writeFileSync(join(overlay, 'kustomization.yaml'), JSON.stringify(content));
  const output = await sandbox.run(program, [command, overlay, ...helmFlags]);

  const fileOf = (origin: string): string =>
    resolve(top.folder, relative(resolve(overlay, included), resolve(overlay, origin)));
  return {
    source: new Source(repository.show(top.file), output),
    tracer: new KustomizeTracer(top, repository, files, fileOf),
  };
}
