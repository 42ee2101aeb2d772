import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { run, type Result } from '../processes.js';
import { program, ROOT } from '../programs.js';

export const CHART = join(ROOT, 'manifests/chart');
export const CLUSTER_WIDE = join(CHART, 'values-cluster-wide.yaml');
export const NAMESPACE = 'ephemeral-guard';

/** Runs a Helm command that takes a release and a chart. `values` win over any file in `flags`. */
export function helm(command: string, values: object = {}, flags: string[] = []): Promise<Result> {
  const args = [command, 'ephemeral-guard', CHART, `--namespace=${NAMESPACE}`, ...flags, '--values=-'];
  return run(program('helm'), args, { input: JSON.stringify(values) });
}

export async function helmTemplate(values: object = {}, flags: string[] = []): Promise<string> {
  const { status, stdout, stderr } = await helm('template', values, flags);
  if (status !== 0) throw new Error(stderr);
  return stdout;
}

export async function renderChart(values: object = {}, flags: string[] = []): Promise<any[]> {
  return loadAll(await helmTemplate(values, flags)).filter(Boolean);
}
