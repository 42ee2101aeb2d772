// Set-up for every end-to-end file: a test fails if an API server gives one of our programs a 4xx that it should not.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect } from 'vitest';
import { scratchFolder } from '../processes.js';
import './record-refusals.cjs';

// These are answers that a correct client must expect: no such object, a lost race, an old version, a busy server.
const ORDINARY = [404, 409, 410, 429];
// Tests make up users in order to see them refused. A ServiceAccount has the shipped roles, which must be enough.
const FOR_TEST_USERS = [401, 403];

const file = (process.env.REFUSALS_FILE = join(scratchFolder(), 'refusals.jsonl'));
writeFileSync(file, '');
let linesChecked = 0;
const provoked = new Set<number>();

/** Call it in a test that provokes these statuses on purpose. */
export function allowRefusals(...statuses: number[]) {
  for (const status of statuses) provoked.add(status);
}

/** Those since the last call, as `400 PUT /path`. */
export function unexpectedRefusals(): string[] {
  const lines = readFileSync(file, 'utf8').split('\n').slice(linesChecked, -1);
  linesChecked += lines.length;
  const entries = lines.map((line) => JSON.parse(line));
  // An API server that starts again refuses everyone until it has read its ServiceAccounts and roles.
  if (entries.some(({ isRestart }) => isRestart)) allowRefusals(401, 403);
  const unexpected = entries
    .filter(({ isRestart }) => !isRestart)
    .filter(({ status }) => !ORDINARY.includes(status) && !provoked.has(status))
    .filter(({ status, isServiceAccount }) => isServiceAccount || !FOR_TEST_USERS.includes(status));
  provoked.clear();
  return [...new Set(unexpected.map(({ status, method, path }) => `${status} ${method} ${path}`))];
}

for (const hook of [afterEach, afterAll]) {
  hook(() => expect(unexpectedRefusals(), 'requests of ours that the API server refused').toEqual([]));
}
