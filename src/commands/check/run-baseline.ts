import { existsSync, statSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import type { ManifestFlags } from '../../cli/flags/manifests.js';
import { excluding, isWithin, statOf, upFrom } from '../../manifest/paths.js';
import { STDIN, type InputError } from '../../manifest/source.js';
import type { RuleFinding } from '../../policy/findings.js';
import { readBaseline, writeBaseline } from './baseline-file.js';
import { matchBaseline, type BaselineEntry } from './baseline.js';
import { folderOf, type CheckedWorkload } from './overlays.js';

export interface BaselineOutcome {
  readonly file: string;
  readonly wasWritten: boolean;
  readonly known: ReadonlySet<RuleFinding>;
  readonly unused: readonly BaselineEntry[];
}

interface Baseline {
  apply(workloads: readonly CheckedWorkload[], errors: readonly InputError[]): BaselineOutcome;
}

/** From the working folder, and the same on every system. */
const portable = (path: string): string => relative('', path).split(sep).join('/') || '.';

function sourceOf({ origin, file }: CheckedWorkload): string {
  // Piped Helm output has the path of a template, which need not be on this disk.
  const isPiped =
    file === STDIN || (origin.type === 'chart' && origin.folder === undefined && file.includes('templates/'));
  return isPiped ? STDIN : portable(folderOf(origin) ?? file);
}

function entryOf(workload: CheckedWorkload, { rule, subject, subjectKind, resource }: RuleFinding): BaselineEntry {
  const { kind, namespace, origin, isHook } = workload;
  const template = origin.type === 'chart' ? origin.template : '';
  const name = isHook && template !== '' ? '' : workload.name;
  const about = {
    subject: subjectKind === undefined ? '' : `${subjectKind}/${subject ?? ''}`,
    resource: resource ?? '',
  };
  return { source: sourceOf(workload), template, kind, namespace, name, rule, ...about };
}

/** Whether this run would have seen a source's findings. If not, its entries are neither unused nor dropped. */
function checkedSources(
  paths: readonly string[],
  { exclude }: ManifestFlags,
  workloads: readonly CheckedWorkload[],
  errors: readonly InputError[],
): (source: string) => boolean {
  const isExcluded = excluding(exclude);
  const seen = new Set(workloads.map(sourceOf));
  const failed = new Set(errors.flatMap(({ file }) => [portable(file), portable(dirname(file))]));
  return (source) => {
    if (source === STDIN) return paths.includes('-') && errors.length === 0;
    if (!existsSync(source)) return true;
    // A render's error may be placed in any of its bases or templates.
    if (failed.has(source) || (errors.length > 0 && !seen.has(source) && statSync(source).isDirectory())) return false;
    const isLeftOut = [...upFrom(source), `${source}/templates`].some((path) => path !== '.' && isExcluded(path));
    return seen.has(source) || (!isLeftOut && paths.some((path) => isWithin(resolve(path), resolve(source))));
  };
}

/** Reads the file at once, so that a wrong path costs no render, and no other file is written over. */
export function openBaseline(file: string, paths: readonly string[], flags: ManifestFlags): Baseline {
  const wasWritten = flags.writeBaseline !== undefined;
  const isNew = wasWritten && (statOf(file)?.size ?? 0) === 0;
  const entries = isNew ? [] : readBaseline(file);
  return {
    apply(workloads, errors) {
      const findings = new Map(
        workloads.flatMap((workload) => workload.findings.map((each) => [entryOf(workload, each), each] as const)),
      );
      const current = [...findings.keys()];
      const wasChecked = checkedSources(paths, flags, workloads, errors);
      const { known, unused } = matchBaseline(entries, current, wasChecked);
      if (!wasWritten) {
        const hidden = [...findings].filter(([entry]) => known.has(entry)).map(([, finding]) => finding);
        return { file, wasWritten, known: new Set(hidden), unused };
      }
      const unchecked = entries.filter(({ source }) => !wasChecked(source));
      const kept = matchBaseline(
        unchecked,
        current.filter(({ source }) => !wasChecked(source)),
        () => true,
      ).unused;
      writeBaseline(file, [...kept, ...current]);
      return { file, wasWritten, known: new Set(findings.values()), unused: [] };
    },
  };
}
