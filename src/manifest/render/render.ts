import { availableParallelism } from 'node:os';
import { dirname, join, sep } from 'node:path';
import pLimit from 'p-limit';
import type { Policy } from '../../policy/policy.js';
import { messageOf, UserError } from '../../text/errors.js';
import { printable, truncate } from '../../text/escape.js';
import type { Matcher } from '../../text/glob.js';
import { findFiles, readFile, type FoundFile } from '../files.js';
import type { Input } from '../origin.js';
import { realPath, upFrom } from '../paths.js';
import { Source, type InputError } from '../source.js';
import { LooseFiles } from '../unused-patches.js';
import { withoutCredentials } from './address.js';
import { CHART_FILE, type Chart } from './chart.js';
import { renderChart } from './helm.js';
import { couldNamesMatter, inertKeysUnder, RENAMING_KEYS } from './kustomization-fields.js';
import type { Kustomization } from './kustomization.js';
import { SourceFiles } from './kustomize-trace.js';
import { buildKustomization, findKustomize } from './kustomize.js';
import type { RenderContext, RenderOptions } from './options.js';
import { Plan } from './plan.js';
import { Repository } from './repository.js';
import { ProgramFailure, RenderFailure, Sandbox } from './sandbox.js';

/** Each render can take several hundred MiB of memory. */
const MOST_AT_ONCE = 4;
const LONGEST_CAUSE = 400;
const NOTHING_TO_PATCH = /no (?:resource )?matches|nothing selected|failed to find|does not exist; cannot merge/;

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
  readonly looseFiles: LooseFiles | undefined;
  readonly inputs: readonly (Input | InputError)[];
  readonly hasCharts: boolean;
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

interface RenderResult {
  readonly node: Kustomization | undefined;
  readonly result: Input | InputError;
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
    const failed = (cause: string, fix: string, file = job.file): InputError =>
      context.repository.error(file, `${job.failure}: ${cause}`, fix);
    if (error instanceof RenderFailure) return failed(error.message, error.fix, error.file);
    if (error instanceof ProgramFailure) return failed(causeOf(error.message, context), job.fix(error.message));
    if (error instanceof Error && 'code' in error)
      return failed(printable(messageOf(error)), 'correct it, or --exclude it');
    throw error;
  }
}

function chartJob(chart: Chart, context: RenderContext): Job {
  return {
    file: join(chart.folder, CHART_FILE),
    failure: 'the chart was not rendered',
    fix: (cause) =>
      /execution error|nil pointer|specifications of the schema/.test(cause)
        ? 'give the values that it needs with --values or --set, or --exclude the chart'
        : `see "helm template ${printable(context.repository.show(chart.folder))}", or --exclude the chart`,
    run: (sandbox) => renderChart(chart, context, sandbox),
  };
}

function kustomizeJob(kustomization: Kustomization, context: RenderContext, files: SourceFiles): Job {
  const folder = printable(context.repository.show(kustomization.folder));
  return {
    file: kustomization.file,
    failure: 'the kustomization was not built',
    fix: () => `see "kustomize build ${folder}", or --exclude the folder`,
    kustomization,
    run: (sandbox) => buildKustomization(kustomization, context, sandbox, files),
  };
}

/** The results are in the order of the jobs, however long each takes. */
async function runAll(
  jobs: readonly Job[],
  context: RenderContext,
  { onProgress }: RenderRequest,
): Promise<RenderResult[]> {
  return pLimit(Math.min(availableParallelism(), MOST_AT_ONCE)).map(jobs, async (job, index) => {
    onProgress?.(() => `Rendering ${index + 1} of ${jobs.length}: ${printable(context.repository.show(job.file))}`);
    return { node: job.kustomization, result: await attempt(job, context) };
  });
}

function planOf(files: readonly FoundFile[], context: RenderContext, request: RenderRequest): Plan {
  const nearby = request.changed ? findFiles(['.'], request.isExcluded).filter((entry) => 'real' in entry) : files;
  try {
    const onDisk = files.filter(({ real }) => real !== '');
    const plan = new Plan(context, onDisk, nearby);
    const isBuildable = plan.kustomizations.length + plan.errors.length === 0 || findKustomize() !== undefined;
    if (isBuildable || request.looksUpNames || onDisk.length < files.length) return plan;
    // Without kustomize, one that only renames its objects can still be checked as plain files.
    const asFiles = new Plan(
      { ...context, inertKeys: new Set([...context.inertKeys, ...RENAMING_KEYS]) },
      onDisk,
      nearby,
    );
    const read = [...onDisk.filter((file) => asFiles.isPlain(file)).map(({ real }) => real), ...asFiles.plainFiles];
    return couldNamesMatter(request.policy, [...new Set(read)]) ? plan : asFiles;
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new UserError(`cannot read a chart or kustomization (${printable(error.message)}); --exclude it`);
  }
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
  const plan = planOf(files, context, request);
  const sourceFiles = new SourceFiles(context.repository);
  const takeBuilds = (): Job[] => plan.kustomizations.splice(0).map((node) => kustomizeJob(node, context, sourceFiles));
  const named = new Set(paths.map(realPath));
  const unusedComponents: string[] = [];
  const outcomes: RenderResult[] = [];
  let jobs = [...plan.charts.map((chart) => chartJob(chart, context)), ...takeBuilds()];
  for (; jobs.length > 0; jobs = takeBuilds()) {
    for (const { node, result } of await runAll(jobs, context, request)) {
      const failed = 'source' in result ? undefined : node;
      // A component patches what includes it, so finding nothing to patch when it is built alone is no mistake.
      const isUnused =
        failed?.isComponent === true &&
        !named.has(failed.folder) &&
        'message' in result &&
        NOTHING_TO_PATCH.test(result.message);
      if (isUnused) unusedComponents.push(context.repository.show(failed.folder));
      else outcomes.push({ node, result });
      // One broken application must not hide the others that the same kustomization lists.
      if (isUnused || failed?.isPlain === true) plan.takeApart(failed);
    }
  }
  const failures = new Set(outcomes.flatMap(({ node, result }) => ('source' in result ? [] : (node ?? []))));
  const isExplained = ({ node }: RenderResult): boolean =>
    node?.isPlain === true && failures.has(node) && node.family.slice(1).some((member) => failures.has(member));
  const found = new Set(files.map(({ real }) => real));
  const listed = [...plan.listed]
    .filter((file) => !found.has(file) && !context.isExcluded(file))
    .map((file) => readFile(context.repository.show(file)))
    .map((source) => (source instanceof Source ? { source } : source));
  return {
    isPlain: (file) => plan.isPlain(file),
    isInChart: ({ real }) => plan.chartsAbove(real).length > 0,
    looseFiles: plan.known.length === 0 ? undefined : new LooseFiles(plan.known, sourceFiles),
    inputs: [
      ...listed,
      ...plan.errors,
      ...outcomes.filter((outcome) => !isExplained(outcome)).map(({ result }) => result),
    ],
    hasCharts: plan.charts.length > 0,
    unusedComponents,
  };
}
