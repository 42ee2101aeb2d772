import { writeFileSync } from 'node:fs';
import writeFileAtomic from 'write-file-atomic';

/** Writes a file whole or not at all. One that exists keeps its mode and owner, and a link to it stays a link. */
export function replaceFile(path: string, content: Buffer | string): void {
  // The library takes a partial write for a whole one, so on a full disk it would replace the file with half of it.
  writeFileAtomic.sync(path, '', { fsync: false, tmpfileCreated: (temporary) => writeFileSync(temporary, content) });
}
