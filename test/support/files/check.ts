import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Manifests, type LoadOptions } from '../../../src/manifest/manifests.js';
import { Policy } from '../../../src/policy/policy.js';
import { run, scratchFolder } from '../processes.js';

export type Content = string | Buffer | object;

/** A new folder with these files in it. Objects are written as JSON. */
export function folderWith(files: Record<string, Content>): string {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

export const listOf = (...items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });

/** Reads one file as the commands do, in this process. */
export async function readContent(content: Content, options: Partial<LoadOptions> = {}) {
  const manifests = await Manifests.load([folderWith({ 'input.yaml': content })], { policy: new Policy(), ...options });
  const workloads = [...manifests.workloads()];
  const errors = manifests.errors.map(({ message, fix }) => `${message}; ${fix}`);
  return { manifests, workloads, errors };
}

// CommonJS packages land in require.cache however they are imported, and so does our bundle of the client.
const PROBE = `process.on('exit', () => require('fs').writeFileSync(__dirname + '/loaded', Object.keys(require.cache).join('\\n')))`;

/** The names of the CommonJS packages that Node.js loads when it runs with these arguments. */
export async function packagesLoadedBy(args: string[], cwd: string): Promise<string[]> {
  const folder = folderWith({ 'probe.cjs': PROBE });
  await run(process.execPath, ['--require', join(folder, 'probe.cjs'), ...args], { cwd });
  const loaded = readFileSync(join(folder, 'loaded'), 'utf8');
  return [...new Set(loaded.match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+|kubernetes-client(?=\.cjs)/g))];
}
