import { basename, join, resolve } from 'node:path';
import { printable, quote } from '../../text/escape.js';
import { firstFew } from '../../text/words.js';
import type { Input } from '../origin.js';
import { Source } from '../source.js';
import { requireSafe } from './chart-guard.js';
import { ChartTracer, type TemplateFile } from './chart-trace.js';
import { CHART_FILE, familyOf, readChart, type Chart, type Dependency } from './chart.js';
import type { RenderContext } from './options.js';
import { findProgram, RenderFailure, type Sandbox } from './sandbox.js';

const REMOTE_REPOSITORY = /^(?:https?|oci):\/\//;

function missingFrom(chart: Chart, packedNames: ReadonlyMap<string, string>): Dependency[] {
  const present = [...chart.subcharts.map(({ name }) => name), ...chart.archives.map((file) => packedNames.get(file))];
  return chart.dependencies.filter(({ name }) => !present.includes(name));
}

/** Fetches the chart's dependencies into a copy of it, and returns the copy. */
async function withFetched(chart: Chart, helm: string, sandbox: Sandbox): Promise<string> {
  for (const { folder } of familyOf(chart)) sandbox.copy(folder);
  const urls = new Set(chart.dependencies.map(({ repository }) => repository).filter((url) => /^https?:/.test(url)));
  for (const [index, url] of [...urls].entries()) await sandbox.run(helm, ['repo', 'add', `repository-${index}`, url]);
  const copy = sandbox.pathOfCopy(chart.folder);
  await sandbox.run(helm, ['dependency', 'build', '--skip-refresh', copy]);
  return copy;
}

/** Where a template of Helm's output is, such as `shop/charts/web/templates/deployment.yaml`. */
function templateFile(chart: Chart, packedNames: ReadonlyMap<string, string>, template: string): TemplateFile {
  const [, first, alias, ...rest] = template.split('/');
  if (first !== 'charts') return { path: join(chart.folder, ...template.split('/').slice(1)), isText: true };
  const dependency = chart.dependencies.find((entry) => (entry.alias ?? entry.name) === alias);
  const name = dependency?.name ?? alias;
  const archive = chart.archives.find((file) => packedNames.get(file) === name);
  const subchart = chart.subcharts.find((entry) => entry.name === name) ?? dependency?.local;
  if (archive === undefined && subchart) return templateFile(subchart, packedNames, [name, ...rest].join('/'));
  return { path: archive ?? join(chart.folder, CHART_FILE), isText: false };
}

export async function renderChart(chart: Chart, context: RenderContext, sandbox: Sandbox): Promise<Input> {
  const { repository, allowRemote, namespace } = context;
  const helm = findProgram('helm');
  if (helm === undefined) throw new RenderFailure('helm is not on PATH', 'install Helm, or --exclude the chart');
  const packedNames = await requireSafe(chart, context);

  const withLocalDependencies = (member: Chart, copy: string): string => {
    sandbox.copy(member.folder, copy);
    for (const [index, { local }] of missingFrom(member, packedNames).entries()) {
      if (local) withLocalDependencies(local, join(copy, 'charts', `local-${index}-${basename(local.folder)}`));
    }
    return copy;
  };
  const missing = missingFrom(chart, packedNames);
  const remote = missing.filter(({ local }) => local === undefined);
  // With no repository, a dependency can only be in charts/.
  const canFetch = chart.dependencies.every((dependency) => {
    const { repository: url, local } = dependency;
    return local !== undefined || REMOTE_REPOSITORY.test(url) || (url === '' && !missing.includes(dependency));
  });
  let { folder } = chart;
  if (remote.length > 0 && allowRemote && canFetch) {
    folder = await withFetched(chart, helm, sandbox);
    await requireSafe(readChart(folder, repository), context);
  } else if (remote.length > 0) {
    const names = [...new Set(remote.map(({ name }) => name))];
    const cause = `charts/ lacks the ${names.length > 1 ? 'dependencies' : 'dependency'} ${firstFew(names, 3, quote)}`;
    const build = `run "helm dependency build ${printable(repository.show(chart.folder))}"`;
    throw new RenderFailure(cause, canFetch ? `${build}, or pass --allow-remote` : build);
  } else if (missing.length > 0) {
    folder = withLocalDependencies(chart, sandbox.pathOfCopy(chart.folder));
  }

  const output = await sandbox.run(helm, [
    ...['template', folder, `--kube-version=${context.kubeVersion}`, `--namespace=${namespace ?? 'default'}`],
    // Helm splits this flag at commas, as a line of CSV.
    ...context.values.map((file) => `--values="${resolve(file).replaceAll('"', '""')}"`),
    ...context.set.map((assignment) => `--set=${assignment}`),
  ]);
  const shown = repository.show(chart.folder);
  const tracer = new ChartTracer(shown, (template) => {
    const { path, isText } = templateFile(chart, packedNames, template);
    return context.isExcluded(path) ? undefined : { path: repository.show(path), isText };
  });
  return { source: new Source(repository.show(join(chart.folder, CHART_FILE)), output), tracer };
}
