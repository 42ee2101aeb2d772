import { posix } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { asString, ownValue } from '../../kube/json.js';
import { firstValueIn } from '../document.js';
import { MIB } from '../limits.js';
import { decode, Source } from '../source.js';

/** Helm's own limit for an unpacked chart. Archives within an archive count towards it. */
export const LARGEST_ARCHIVE_MIB = 100;

export interface ChartArchive {
  /** The chart's name, which the file's name need not match. */
  readonly name: string;
  /** The text of each values.schema.json, those of packed subcharts included. */
  readonly schemas: readonly string[];
}

async function entriesOf(tar: Buffer): Promise<[path: string, content: Buffer][]> {
  const { Parser } = await import('tar');
  const entries: [string, Buffer][] = [];
  return new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true });
    parser.on('entry', (entry: AsyncIterable<Buffer> & NodeJS.EventEmitter & { path: string }) => {
      const chunks: Buffer[] = [];
      // As Helm reads a name.
      const path = posix.join('.', entry.path.replaceAll('\\', '/'), '.');
      entry.on('end', () => entries.push([path, Buffer.concat(chunks)]));
      entry.on('data', (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on('ignoredEntry', () => reject(new Error('it has an entry of an unknown type')));
    parser.on('error', reject).on('end', () => resolve(entries));
    parser.end(tar);
  });
}

/** Looks into a packed chart in memory. Throws if it is damaged or too large. */
export async function readArchive(bytes: Buffer, room = { bytes: LARGEST_ARCHIVE_MIB * MIB }): Promise<ChartArchive> {
  const tar = gunzipSync(bytes, { maxOutputLength: Math.max(1, room.bytes) });
  room.bytes -= tar.length;
  // The tar reader would unpack a second layer, with no limit.
  if (tar.toString('latin1', 257, 262) !== 'ustar') throw new Error('it is not a tar archive');
  let name = '';
  const schemas: string[] = [];
  for (const [path, content] of await entriesOf(tar)) {
    if (/^[^/]+\/Chart\.yaml$/.test(path)) {
      name = asString(ownValue(firstValueIn(new Source(path, decode(content))), 'name')) ?? '';
    } else if (path.endsWith('/values.schema.json')) {
      schemas.push(decode(content));
    } else if (/\/charts\/[^/]+\.tgz$/.test(path)) {
      schemas.push(...(await readArchive(content, room)).schemas);
    }
  }
  return { name, schemas };
}
