import { closeSync, fstatSync, openSync, readdirSync, readSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { messageOf } from '../text/errors.js';
import { printable } from '../text/escape.js';
import type { Matcher } from '../text/glob.js';
import { LARGEST_FILE_MIB, MIB } from './limits.js';
import { decode, Source, STDIN, type InputError } from './source.js';

export const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
/** kustomize also takes a file of this name. */
const BARE_KUSTOMIZATION = 'Kustomization';
const CHUNK_BYTES = 64 * 1024;

const FAILURES: Readonly<Record<string, readonly [message: string, fix: string]>> = {
  ENOENT: ['there is no such file or folder', 'check the path'],
  ENOTDIR: ['there is no such file or folder', 'check the path'],
  EACCES: ['permission to read it is denied', 'change its mode or owner'],
  EISDIR: ['this is a folder', 'name a file'],
};

function failure(file: string, error: unknown): InputError {
  const known = FAILURES[(error as NodeJS.ErrnoException).code ?? ''];
  const [message, fix] = known ?? [`cannot be read: ${printable(messageOf(error))}`, 'check the path'];
  return { file, position: undefined, message, fix };
}

function tooLarge(file: string): InputError {
  return { file, position: undefined, message: `it is larger than ${LARGEST_FILE_MIB} MiB`, fix: 'split it' };
}

/** A pipe or a device has no size to go by, so this counts what it reads. Undefined past the limit. */
function readBounded(descriptor: number): Buffer | undefined {
  const { size } = fstatSync(descriptor);
  const chunks: Buffer[] = [];
  for (let total = 0; Math.max(size, total) <= LARGEST_FILE_MIB * MIB;) {
    // After a file's known size, one byte is enough to find its end.
    const chunk = Buffer.allocUnsafe(total < size ? size - total : total === size && size > 0 ? 1 : CHUNK_BYTES);
    const length = readSync(descriptor, chunk);
    if (length === 0) return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    chunks.push(chunk.subarray(0, length));
    total += length;
  }
  return undefined;
}

export function readFile(file: string): Source | InputError {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    const bytes = readBounded(descriptor);
    return bytes === undefined ? tooLarge(file) : new Source(file, decode(bytes));
  } catch (error) {
    return failure(file, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

async function readStdin(): Promise<Source | InputError> {
  const chunks: Buffer[] = [];
  let total = 0;
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      total += chunk.length;
      if (total > LARGEST_FILE_MIB * MIB) return tooLarge(STDIN);
      chunks.push(chunk);
    }
  } catch (error) {
    return failure(STDIN, error);
  }
  return new Source(STDIN, decode(Buffer.concat(chunks)));
}

export interface FoundFile {
  /** As the user gave it, or `-` for stdin. */
  readonly path: string;
  /** Absolute, with links followed. Empty for stdin or a pipe. */
  readonly real: string;
  /** It was named on the command line, not found in a folder. */
  readonly isNamed: boolean;
}

/** The folder in which a file was found, which for a link is not the folder of its target. */
export const folderOf = ({ path }: FoundFile): string => realpathSync.native(dirname(path));

/** Takes each file once, however many paths and links lead to it. */
class Walk {
  readonly found: (FoundFile | InputError)[] = [];
  private readonly seen = new Set<string>();

  constructor(private readonly isExcluded: Matcher) {}

  /** `listed` is what the folder's listing says of the path, which saves two system calls unless it is a link. */
  visit(path: string, listed?: { readonly entry: Dirent; readonly real: string }): void {
    if (this.isExcluded(path)) return;
    try {
      const isNamed = listed === undefined;
      const isWanted = isNamed || MANIFEST_NAME.test(path) || listed.entry.name === BARE_KUSTOMIZATION;
      const known = listed?.entry.isSymbolicLink() === false ? listed : undefined;
      // A broken link matters only if it has a manifest's name.
      const type = known?.entry ?? (isWanted ? statSync(path) : statSync(path, { throwIfNoEntry: false }));
      if (type?.isDirectory() === true || (isWanted && type?.isFile() === true)) {
        const real = known?.real ?? realpathSync.native(path);
        if (this.seen.has(real)) return;
        this.seen.add(real);
        if (type.isFile()) this.found.push({ path, real, isNamed });
        else this.visitFolder(path, real);
      } else if (isNamed) {
        // A pipe, as in `check <(helm template .)`.
        this.found.push({ path, real: '', isNamed });
      }
    } catch (error) {
      this.found.push(failure(path, error));
    }
  }

  private visitFolder(folder: string, real: string): void {
    const entries = readdirSync(folder, { withFileTypes: true });
    for (const entry of entries.sort((first, second) => (first.name < second.name ? -1 : 1))) {
      const { name } = entry;
      if (name.startsWith('.') || name === 'node_modules') continue;
      this.visit(join(folder, name), { entry, real: real.endsWith(sep) ? real + name : real + sep + name });
    }
  }
}

/** The files that the paths name, and the YAML and JSON files anywhere under the folders. */
export function findFiles(paths: readonly string[], isExcluded: Matcher): (FoundFile | InputError)[] {
  const walk = new Walk(isExcluded);
  for (const path of new Set(paths)) {
    if (path === '-') walk.found.push({ path, real: '', isNamed: true });
    else walk.visit(path);
  }
  return walk.found;
}

export const readFound = ({ path }: FoundFile): Promise<Source | InputError> | Source | InputError =>
  path === '-' ? readStdin() : readFile(path);

export async function* readSources(paths: readonly string[], isExcluded: Matcher): AsyncGenerator<Source | InputError> {
  for (const entry of findFiles(paths, isExcluded)) yield 'real' in entry ? await readFound(entry) : entry;
}
