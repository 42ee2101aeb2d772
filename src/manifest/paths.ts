import { existsSync, realpathSync, statSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, normalize, sep } from 'node:path';
import { anyGlob, type Matcher } from '../text/glob.js';

export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** The absolute path with every link followed. Undefined where there is nothing to reach. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

export const statOf = (path: string): Stats | undefined => (existsSync(path) ? statSync(path) : undefined);

/** The path itself, and then each folder above it. */
export function* upFrom(path: string): Generator<string> {
  yield path;
  if (dirname(path) !== path) yield* upFrom(dirname(path));
}

/** Matches the paths that --exclude names. A glob that starts with `*` and a slash also matches in the working folder. */
export function excluding(globs: readonly string[] = []): Matcher {
  // A shell completes the name of a folder with a slash.
  const matches = anyGlob(globs.map((each) => each.replace(/(?<=.)\/$/, '')));
  return (path) => matches(path) || (!isAbsolute(path) && matches(`./${normalize(path)}`));
}
