import { randomUUID } from 'node:crypto';
import { chmodSync, chownSync, lstatSync, realpathSync, renameSync, rmSync, writeFileSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';

function copyPermissions({ mode, uid, gid }: Stats, path: string): void {
  try {
    chownSync(path, uid, gid);
  } catch {
    // Only root may give a file away. For anyone else it becomes theirs, as it does with git or an editor.
  }
  chmodSync(path, mode);
}

/** Writes a file whole or not at all. One that exists keeps its mode and owner, and a link to it stays a link. */
export function replaceFile(path: string, content: Buffer | string): void {
  const old = lstatSync(path, { throwIfNoEntry: false });
  if (old?.isSymbolicLink() === true) {
    replaceFile(realpathSync(path), content);
    return;
  }
  const temporary = join(dirname(path), `.ephemeral-guard-${randomUUID()}`);
  try {
    writeFileSync(temporary, content, { flag: 'wx', mode: old?.mode });
    if (old !== undefined) copyPermissions(old, temporary);
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}
