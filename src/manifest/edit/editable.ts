import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Matcher } from '../../text/glob.js';
import { remembering } from '../../text/remember.js';
import { excluding, isWithin, realPath, upFrom } from '../paths.js';

export const IN_CHART = "fix never edits a Helm chart's templates; use the chart's values if it has one for this";

/** A file that may be edited, or why it may not. */
export type Editability = { readonly realPath: string } | { readonly obstacle: string };

const isTemplateFolder = (path: string): boolean =>
  basename(path) === 'templates' && existsSync(join(dirname(path), 'Chart.yaml'));

/** Keeps `fix` to the files under the paths that the user named, although a kustomization or link can lead to others. */
export class EditableFiles {
  private readonly roots: readonly { readonly given: string; readonly real: string }[];
  private readonly isExcluded: Matcher;
  readonly permission = remembering((file: string) => this.decide(file));

  constructor(paths: readonly string[], exclude: readonly string[]) {
    this.roots = paths.flatMap((given) => {
      const real = realPath(given);
      return real === undefined ? [] : [{ given, real }];
    });
    this.isExcluded = excluding(exclude);
  }

  private decide(file: string): Editability {
    const target = realPath(file);
    if (target === undefined || !statSync(target).isFile()) return { obstacle: 'it is not in a regular file' };
    if ([...upFrom(target)].some(isTemplateFolder)) return { obstacle: IN_CHART };
    const names = this.roots
      .filter(({ real }) => isWithin(real, target))
      .map(({ given, real }) => join(given, relative(real, target)));
    if (names.length === 0) return { obstacle: 'the file that defines it is outside the given paths' };
    const isExcluded = names.some((name) => [...upFrom(name)].some((path) => path !== '.' && this.isExcluded(path)));
    return isExcluded ? { obstacle: '--exclude leaves out the file that defines it' } : { realPath: target };
  }
}
