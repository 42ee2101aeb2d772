import { relative, sep } from 'node:path';
import { EXIT } from '../../cli/exit-status.js';
import { loadPolicy } from '../../cli/flags/common.js';
import type { ManifestFlags } from '../../cli/flags/manifests.js';
import { printInputErrors, readManifests } from '../../cli/read-manifests.js';
import { readFile } from '../../manifest/files.js';
import { Source } from '../../manifest/source.js';
import { describeOmitted } from '../../report/findings/left-out.js';
import { jsonText } from '../../report/json.js';
import { styleFor } from '../../report/style.js';
import { UserError } from '../../text/errors.js';
import { printable } from '../../text/escape.js';
import { Fixer, type EditedFile } from './fixer.js';
import { Measurements } from './measurements.js';
import { diffText, distinct, fixJson, fixText, type FixReport } from './report.js';

export interface FixFlags extends ManifestFlags {
  readonly dryRun?: boolean;
  readonly output: 'text' | 'json';
}

function readMeasurements(file: string): Measurements {
  const source = readFile(file);
  if (!(source instanceof Source)) throw new UserError(`${printable(file)}: ${source.message}; ${source.fix}`);
  return new Measurements(source.text, file);
}

async function printDiffs(files: readonly EditedFile[]): Promise<void> {
  const { unifiedDiff } = await import('../../manifest/edit/diff.js');
  const style = styleFor(process.stdout, process.env);
  for (const file of files) {
    const name = relative('.', file.realPath).replaceAll(sep, '/');
    process.stdout.write(diffText(unifiedDiff(file, name, file.mark), style));
  }
}

export async function fix(paths: readonly string[], flags: FixFlags): Promise<void> {
  if (paths.includes('-')) throw new UserError('fix edits files, so it cannot read stdin; name a file or a folder');
  const { namespace, exclude = [], dryRun: isDryRun = false } = flags;
  const policy = await loadPolicy(flags.policy);
  const measurements = flags.usage === undefined ? undefined : readMeasurements(flags.usage);
  const fixer = new Fixer({ paths, exclude, namespace, measurements, isDryRun });
  let excluded = 0;
  const manifests = await readManifests(paths, { ...flags, defaults: true }, policy, (workload) => {
    if (policy.excludes(workload.namespace)) excluded++;
    fixer.add(workload);
  });
  const { files, leftovers } = fixer.apply();
  const inputErrors = manifests.errors.length;
  const unmatched = measurements?.unmatched;
  const totals = {
    inputErrors,
    excluded,
    unmatched,
    unusedPatches: manifests.unusedPatches,
    omitted: describeOmitted(manifests.unchecked),
  };
  const report: FixReport = { files, leftovers: distinct(leftovers), isDryRun, ...totals };

  process.exitCode = inputErrors > 0 ? EXIT.failed : leftovers.length > 0 ? EXIT.findings : EXIT.clean;
  printInputErrors({
    errors: manifests.errors,
    unchecked: manifests.unchecked.filter(({ omission }) => omission === undefined),
  });
  if (flags.output === 'json') {
    process.stdout.write(jsonText(fixJson(report)));
    return;
  }
  if (isDryRun) await printDiffs(files);
  // A dry run's stdout holds only the diff.
  const stream = isDryRun ? process.stderr : process.stdout;
  stream.write(fixText(report, styleFor(stream, process.env)));
}
