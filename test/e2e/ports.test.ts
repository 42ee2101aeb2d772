import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { reservePorts } from '../support/ports.js';
import { run } from '../support/processes.js';
import { ROOT } from '../support/programs.js';

const COUNT = 200;

test('two test processes never get the same port, though nothing listens on it yet', async () => {
  const own = await reservePorts(COUNT);
  const script = `
    import { reservePorts } from '${pathToFileURL(join(ROOT, 'test/support/ports.ts'))}';
    console.log(JSON.stringify(await reservePorts(${COUNT})));`;
  const other = await run(process.execPath, ['--import=tsx', '--input-type=module'], { input: script, cwd: ROOT });
  expect(other).toMatchObject({ status: 0 });
  expect(new Set([...own, ...JSON.parse(other.stdout)]).size).toBe(2 * COUNT);
});
