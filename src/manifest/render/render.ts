import { availableParallelism } from 'node:os';
import { dirname, join, sep } from 'node:path';
import type { Policy } from '../../policy/policy.js';
import { messageOf } from '../../text/errors.js';
import { printable, truncate } from '../../text/escape.js';
import type { Matcher } from '../../text/glob.js';
import { findFiles, readFile, type FoundFile } from '../files.js';
import type { Input } from '../origin.js';
import { Source, type InputError } from '../source.js';
import { withoutCredentials } from './address.js';
import { CHART_FILE } from './chart.js';
import { renderChart } from './helm.js';
import { inertKeysUnder } from './kustomization-fields.js';
import type { Kustomization } from './kustomization.js';
import { SourceFiles } from './kustomize-trace.js';
import { buildKustomization } from './kustomize.js';
import { NotRendered, type RenderContext, type RenderOptions } from './options.js';
import { Plan } from './plan.js';
import { realPath, Repository, upFrom } from './repository.js';
import { LimitReached, ProgramFailure, Sandbox } from './sandbox.js';

/** A render can take several hundred MiB. */
const MOST_AT_ONCE = 4;
const LONGEST_CAUSE = 400;

export interface RenderRequest extends RenderOptions {
  readonly policy: Policy;
  readonly namespace: string | undefined;
  readonly isExcluded: Matcher;
  readonly onProgress: ((describe: () => string) => void) | undefined;
}

export interface Rendered {
  /** Whether a file that was found is still to be read as it is. */
  readonly isPlain: (file: FoundFile) => boolean;
  readonly isInChart: (file: FoundFile) => boolean;
  readonly inputs: readonly (Input | InputError)[];
  /** The folders of components that nothing includes, and that cannot be built alone. */
  readonly unusedComponents: readonly string[];
}

interface Job {
  readonly file: string;
  readonly failure: string;
  readonly fix: (cause: string) => string;
  readonly kustomization?: Kustomization;
  readonly run: (sandbox: Sandbox) => Promise<Input>;
}

/** The program's complaint in one line, without its warnings and the path that led to the fault. */
function causeOf(printed: string, { repository }: RenderContext): string {
  const error = printed.slice(Math.max(0, printed.search(/^error: /im))).replace(/^error: /i, '');
  const innermost = error
    .split(/recursed accumulation of path '[^']*': |accumulating (?:resources|components): /)
    .at(-1);
  const line = withoutCredentials(innermost ?? '')
    .replace(/Use --debug flag.*/, '')
    .replace(/\s+/g, ' ')
    .trim();
  const here = `${realPath('.') ?? ''}${sep}`;
  return printable(truncate(repository.show(here) === here ? line : line.replaceAll(here, ''), LONGEST_CAUSE));
}

async function attempt(job: Job, context: RenderContext): Promise<Input | InputError> {
  try {
    return await Sandbox.use(context, job.run);
  } catch (error) {
    const failed = (cause: string, fix: string): InputError =>
      context.repository.error(job.file, `${job.failure}: ${cause}`, fix);
    if (error instanceof NotRendered) return error.error;
    if (error instanceof LimitReached) return failed(error.message, error.fix);
    if (error instanceof ProgramFailure) return failed(causeOf(error.message, context), job.fix(error.message));
    if (error instanceof Error && 'code' in error)
      return failed(printable(messageOf(error)), 'correct it, or --exclude it');
    throw error;
  }
}

function jobsOf({ charts, kustomizations }: Plan, context: RenderContext): Job[] {
  const sourceFiles = new SourceFiles(context.repository);
  const shown = (folder: string): string => printable(context.repository.show(folder));
  return [
    ...charts.map((chart) => ({
      file: join(chart.folder, CHART_FILE),
      failure: 'the chart was not rendered',
      fix: (cause: string) =>
        /execution error|nil pointer|specifications of the schema/.test(cause)
          ? 'give the values that it needs with --values or --set, or --exclude the chart'
          : `see "helm template ${shown(chart.folder)}", or --exclude the chart`,
      run: (sandbox: Sandbox) => renderChart(chart, context, sandbox),
    })),
    ...kustomizations.map((kustomization) => ({
      file: kustomization.file,
      failure: 'the kustomization was not built',
      fix: () => `see "kustomize build ${shown(kustomization.folder)}", or --exclude the folder`,
      kustomization,
      run: (sandbox: Sandbox) => buildKustomization(kustomization, context, sandbox, sourceFiles),
    })),
  ];
}

function contextOf(paths: readonly string[], request: RenderRequest): RenderContext {
  const repository = new Repository(request.changed ? ['.'] : paths);
  const given = new Set(paths.flatMap((path) => realPath(path) ?? []).flatMap((path) => [...upFrom(dirname(path))]));
  return {
    ...request,
    repository,
    kubeVersion: `1.${request.policy.kubelet.minor}.0`,
    inertKeys: inertKeysUnder(request.policy),
    isExcluded: (path) =>
      [...upFrom(path)].some((part) => !given.has(part) && request.isExcluded(repository.show(part))),
  };
}

/** Renders the charts and kustomizations among the files that `paths` led to. */
export async function render(
  paths: readonly string[],
  files: readonly FoundFile[],
  request: RenderRequest,
): Promise<Rendered> {
  const context = contextOf(paths, request);
  const nearby = request.changed ? findFiles(['.'], request.isExcluded).filter((entry) => 'real' in entry) : files;
  const plan = new Plan(
    context,
    files.filter(({ real }) => real !== ''),
    nearby,
  );
  const jobs = jobsOf(plan, context);
  const results: (Input | InputError)[] = [];
  const queue = jobs.entries();
  const work = async (): Promise<void> => {
    for (const [index, job] of queue) {
      request.onProgress?.(
        () => `Rendering ${index + 1} of ${jobs.length}: ${printable(context.repository.show(job.file))}`,
      );
      results[index] = await attempt(job, context);
    }
  };
  await Promise.all(Array.from({ length: Math.min(availableParallelism(), MOST_AT_ONCE) }, work));

  // A component patches what includes it, so one that fails alone is no mistake. Its own resources are still checked.
  const unused = new Map<number, Kustomization>();
  const named = new Set(paths.map(realPath));
  for (const [index, { kustomization: node }] of jobs.entries()) {
    const result = results[index];
    if (node?.isComponent !== true || result === undefined || 'source' in result || named.has(node.folder)) continue;
    if (!/no (?:resource )?matches|nothing selected|failed to find|does not exist; cannot merge/.test(result.message))
      continue;
    unused.set(index, node);
    for (const file of node.resources) plan.listed.add(file);
  }
  const found = new Set(files.map(({ real }) => real));
  const listed = [...plan.listed]
    .filter((file) => !found.has(file) && !context.isExcluded(file))
    .map((file) => readFile(context.repository.show(file)))
    .map((source) => (source instanceof Source ? { source } : source));
  return {
    isPlain: (file) => plan.isPlain(file),
    isInChart: ({ real }) => plan.chartsAbove(real).length > 0,
    inputs: [...listed, ...plan.errors, ...results.filter((_, index) => !unused.has(index))],
    unusedComponents: [...unused.values()].map(({ folder }) => context.repository.show(folder)),
  };
}
