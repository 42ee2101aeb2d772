import { randomUUID } from 'node:crypto';
import { realpathSync, statSync } from 'node:fs';
import { chmod, chown, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** Writes a file whole or not at all. One that exists keeps its mode and owner, and a link to it stays a link. */
export async function replaceFile(path: string, content: Buffer | string): Promise<void> {
  const old = statSync(path, { throwIfNoEntry: false });
  const target = old === undefined ? path : realpathSync(path);
  const temporary = join(dirname(target), `.ephemeral-guard-${randomUUID()}`);
  try {
    await writeFile(temporary, content, { flag: 'wx', mode: old?.mode, flush: true });
    if (old !== undefined) {
      // Only root may give a file away. For anyone else it becomes theirs, as it does with git or an editor.
      await chown(temporary, old.uid, old.gid).catch(() => undefined);
      await chmod(temporary, old.mode);
    }
    await rename(temporary, target);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}
