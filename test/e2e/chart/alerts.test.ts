import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ALERTS, prometheusProgram } from '../../support/chart/prometheus.js';
import { run } from '../../support/processes.js';
import { ROOT } from '../../support/programs.js';

const PROMTOOL = prometheusProgram('promtool');
const CASES = join(ROOT, 'test/e2e/chart/alerts.test.yaml');

describe('the alerts', () => {
  test.skipIf(!PROMTOOL)('pass their promtool tests', async () => {
    const { status, stdout, stderr } = await run(PROMTOOL!, ['test', 'rules', CASES]);
    expect(status, stdout + stderr).toBe(0);
  });

  test.each([CASES, join(ROOT, 'docs/operations.md')])('are all in %s', (path) => {
    const text = readFileSync(path, 'utf8');
    expect(Object.keys(ALERTS).filter((name) => !text.includes(name))).toEqual([]);
  });
});
