import { closeSync, fstatSync, openSync, readdirSync, readSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../text/errors.js';
import { printable } from '../text/escape.js';
import type { Matcher } from '../text/glob.js';
import { LARGEST_FILE_MIB, MIB } from './limits.js';
import { decode, Source, STDIN, type InputError } from './source.js';

const MANIFEST_NAME = /\.(?:ya?ml|json)$/i;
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
    const chunk = Buffer.allocUnsafe(total < size ? size - total : CHUNK_BYTES);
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

/** Takes each file once, however many paths and links lead to it. */
class Walk {
  private readonly seen = new Set<string>();

  constructor(private readonly isExcluded: Matcher) {}

  *visit(path: string, how: 'named' | 'found'): Generator<Source | InputError> {
    if (this.isExcluded(path)) return;
    try {
      const isWanted = how === 'named' || MANIFEST_NAME.test(path);
      // A broken link matters only if it has a manifest's name.
      const stats = isWanted ? statSync(path) : statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory() === true) {
        if (this.isNew(path)) yield* this.visitFolder(path);
      } else if (stats?.isFile() === true) {
        if (isWanted && this.isNew(path)) yield readFile(path);
      } else if (how === 'named') {
        // A pipe, as in `check <(helm template .)`.
        yield readFile(path);
      }
    } catch (error) {
      yield failure(path, error);
    }
  }

  private *visitFolder(folder: string): Generator<Source | InputError> {
    for (const name of readdirSync(folder).sort()) {
      if (!name.startsWith('.') && name !== 'node_modules') yield* this.visit(join(folder, name), 'found');
    }
  }

  private isNew(path: string): boolean {
    const known = this.seen.size;
    return this.seen.add(realpathSync.native(path)).size > known;
  }
}

/** The files that the paths name, the YAML and JSON files anywhere under the folders, and stdin for `-`. */
export async function* readSources(paths: readonly string[], isExcluded: Matcher): AsyncGenerator<Source | InputError> {
  const walk = new Walk(isExcluded);
  for (const path of new Set(paths)) {
    if (path === '-') yield await readStdin();
    else yield* walk.visit(path, 'named');
  }
}
