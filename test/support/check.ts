import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Manifests, type LoadOptions } from '../../src/manifest/manifests.js';
import { Policy } from '../../src/policy/policy.js';
import { scratchFolder } from './processes.js';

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
