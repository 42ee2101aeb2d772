import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from './programs.js';

const RELEASES = join(ROOT, 'test/released');

/** A file by its path in `test/released`, such as `9e1183a/policy.yaml`. */
export const releasedFile = (path: string) => join(RELEASES, path);

/** The text of a file that a release wrote. When that release is being recorded, `write` makes it. */
export async function storedBy(release: string, name: string, write: () => Promise<string>): Promise<string> {
  const file = releasedFile(`${release}/${name}`);
  if (process.env.RECORD_RELEASE === release && !existsSync(file)) {
    mkdirSync(releasedFile(release), { recursive: true });
    writeFileSync(file, await write());
  }
  return readFileSync(file, 'utf8');
}

/** The path of every key in a JSON value, such as `findings[].rule`. */
export function keyPaths(value: unknown, at = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => keyPaths(item, `${at}[]`));
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [`${at}.${key}`, ...keyPaths(child, `${at}.${key}`)]);
}

/** Fails if a line that any release had under this topic is gone. */
export function expectKept(topic: string, lines: string[]) {
  const fileOf = (release: string) => join(RELEASES, release, 'surface', `${topic}.txt`);
  const recorded = process.env.RECORD_RELEASE;
  if (recorded) {
    mkdirSync(join(RELEASES, recorded, 'surface'), { recursive: true });
    writeFileSync(fileOf(recorded), `${[...new Set(lines)].sort().join('\n')}\n`);
  }
  const releases = readdirSync(RELEASES).filter((release) => existsSync(fileOf(release)));
  expect(releases, `releases that have the topic ${topic}`).not.toEqual([]);
  for (const release of releases) {
    const promised = readFileSync(fileOf(release), 'utf8').trimEnd().split('\n');
    const lost = promised.filter((line) => !lines.includes(line));
    expect(lost, `lost since ${release}`).toEqual([]);
  }
}
