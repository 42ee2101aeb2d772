import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 500;

/** Changes whenever a file's content does. A file that cannot be read counts as one more state. */
export async function snapshotOf(paths: readonly string[]): Promise<string> {
  const contents = await Promise.all(paths.map((path) => readFile(path, 'latin1').catch(() => null)));
  return JSON.stringify(contents);
}

/**
 * Calls `onChange` whenever the files differ from when it was last called, at first from `loaded`. It compares content,
 * since a kubelet swaps mounted files by a symlink flip that file watchers miss, and it waits for two equal readings,
 * so that a half-written file is not taken.
 */
export async function watchFiles(
  paths: readonly string[],
  loaded: string,
  onChange: () => Promise<void>,
  stop: AbortSignal,
): Promise<void> {
  let handled = loaded;
  let previous = loaded;
  while (await sleep(POLL_MS, true, { signal: stop }).catch(() => false)) {
    const current = await snapshotOf(paths);
    if (current === previous && current !== handled) {
      handled = current;
      await onChange();
    }
    previous = current;
  }
}
