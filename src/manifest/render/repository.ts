import { existsSync, readdirSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { isWithin, realPath, statOf, upFrom } from '../paths.js';
import type { InputError } from '../source.js';

const checkoutOf = (path: string): string | undefined =>
  [...upFrom(path)].find((folder) => existsSync(join(folder, '.git')));

/** The folders that a render may read: the Git checkouts that hold the given paths, or else those paths. */
export class Repository {
  /** False outside a Git checkout, where we cannot tell how far above an overlay its bases may be. */
  readonly hasKnownRoots: boolean;
  readonly roots: string[];
  private readonly given: readonly string[];
  private readonly showsAbsolutePaths: boolean;

  constructor(paths: readonly string[]) {
    const here = realPath('.') ?? '';
    // What is piped in was most likely made from the checkout that we are in.
    const reached = paths.flatMap((path) => (path === '-' ? checkoutOf(here) : realPath(path)) ?? []);
    const folders = [...new Set(reached.map((path) => (statOf(path)?.isFile() === true ? dirname(path) : path)))];
    this.given = folders;
    const checkouts = folders.map(checkoutOf);
    this.hasKnownRoots = !checkouts.includes(undefined);
    this.roots = [...new Set(folders.map((folder, index) => checkouts[index] ?? folder))];
    // The working folder counts too, unless it is the root of a container's whole file system.
    if (!this.hasKnownRoots && dirname(here) !== here && folders.some((folder) => isWithin(here, folder))) {
      this.roots.push(here);
    }
    this.showsAbsolutePaths = paths.every((path) => isAbsolute(path));
  }

  /** For a download, which may read nothing but itself. */
  static of(folder: string): Repository {
    const repository = new Repository([folder]);
    repository.roots.splice(0, Infinity, folder);
    return repository;
  }

  /** What a path in a file may count from: the root that holds the file, or a given folder that does. */
  rootsFor(file: string): string[] {
    const above = [...this.roots, ...this.given].filter((folder) => isWithin(folder, file));
    return above.length > 0 ? above : this.roots;
  }

  /** `.git` is left out: in CI it holds the token of the checkout. */
  holds(real: string): boolean {
    return this.roots.some((root) => isWithin(root, real)) && !real.split(sep).includes('.git');
  }

  /** Whether a folder above one of the given paths may belong to the repository. */
  mayHold(folder: string): boolean {
    return !this.hasKnownRoots || this.holds(folder);
  }

  /** An absolute path in the form that the user gave theirs. */
  show(path: string): string {
    return this.showsAbsolutePaths ? path : relative('', path) || '.';
  }

  /** An error about a whole file or folder. */
  error(path: string, message: string, fix: string): InputError {
    return { file: this.show(path), position: undefined, message, fix };
  }

  /** The first link under the folder that leads out of both it and the repository. Helm would follow it. */
  linkOutOf(folder: string): string | undefined {
    const folders = new Set([folder]);
    for (const current of folders) {
      for (const entry of readdirSync(current, { withFileTypes: true })) {
        const path = join(current, entry.name);
        if (entry.isDirectory() && entry.name !== '.git') folders.add(path);
        const target = entry.isSymbolicLink() ? realPath(path) : undefined;
        if (target === undefined) continue;
        if (!this.holds(target) && (!isWithin(folder, target) || target.split(sep).includes('.git'))) return path;
        if (statOf(target)?.isDirectory() === true) folders.add(target);
      }
    }
    return undefined;
  }
}
