import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from './programs.js';

const RELEASES = join(ROOT, 'test/released');

export const releasedFile = (name: string) => join(RELEASES, '9e1183a', name);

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
  for (const release of readdirSync(RELEASES).filter((name) => name !== 'README.md')) {
    const promised = readFileSync(fileOf(release), 'utf8').trimEnd().split('\n');
    const lost = promised.filter((line) => !lines.includes(line));
    expect(lost, `lost since ${release}`).toEqual([]);
  }
}
