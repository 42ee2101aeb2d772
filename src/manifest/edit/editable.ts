import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { anyGlob, type Matcher } from '../../text/glob.js';

export const IN_CHART = "fix never edits a Helm chart's templates; use the chart's values if it has one for this";

/** A file that may be edited, or why it may not. */
export type Editability = { readonly realPath: string } | { readonly obstacle: string };

function* pathAndParents(path: string): Generator<string> {
  for (let at = path; at !== dirname(at); at = dirname(at)) yield at;
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

const isTemplateFolder = (path: string): boolean =>
  basename(path) === 'templates' && existsSync(join(dirname(path), 'Chart.yaml'));

/** The files under the paths that the user named. A kustomization or a link can lead to others. */
export class EditableFiles {
  private readonly roots: readonly { readonly given: string; readonly real: string }[];
  private readonly isExcluded: Matcher;
  private readonly known = new Map<string, Editability>();

  constructor(paths: readonly string[], exclude: readonly string[]) {
    this.roots = paths.flatMap((given) => {
      const real = realPathOf(given);
      return real === undefined ? [] : [{ given, real }];
    });
    this.isExcluded = anyGlob(exclude);
  }

  permission(file: string): Editability {
    const permission = this.known.get(file) ?? this.decide(file);
    this.known.set(file, permission);
    return permission;
  }

  private decide(file: string): Editability {
    const realPath = realPathOf(file);
    if (realPath === undefined || !statSync(realPath).isFile()) return { obstacle: 'it is not in a regular file' };
    if ([...pathAndParents(realPath)].some(isTemplateFolder)) return { obstacle: IN_CHART };
    const names = this.roots
      .filter(({ real }) => realPath === real || realPath.startsWith(join(real, sep)))
      .map(({ given, real }) => join(given, relative(real, realPath)));
    if (names.length === 0) return { obstacle: 'the file that defines it is outside the given paths' };
    const isExcluded = names.some((name) => [...pathAndParents(name)].some((path) => this.isExcluded(path)));
    return isExcluded ? { obstacle: '--exclude leaves out the file that defines it' } : { realPath };
  }
}
