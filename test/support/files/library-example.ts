import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../programs.js';

/** The example in docs/library.md, and the output that the page shows for it. */
export function libraryExample(): { code: string; output: string } {
  const page = readFileSync(join(ROOT, 'docs/library.md'), 'utf8');
  const [, code, output] = /```js\n([^]*?)```\s+```text\n([^]*?)```/.exec(page)!;
  return { code: code!, output: output! };
}
