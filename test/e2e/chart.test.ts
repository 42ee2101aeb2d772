import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { GENERATED } from '../../scripts/manifests/generated.js';
import { lacks } from '../support/programs.js';

describe.skipIf(lacks('helm'))('the chart', () => {
  test.each(Object.entries(GENERATED))('%s is not stale', async (path, render) => {
    expect(readFileSync(path, 'utf8'), 'run "npm run manifests"').toBe(await render());
  });
});
