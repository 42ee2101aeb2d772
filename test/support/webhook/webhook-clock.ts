import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../processes.js';

/** The environment of a Node.js process whose clock is off by `days`. A test cannot set the machine's own. */
export function wrongClock(days: number): NodeJS.ProcessEnv {
  const file = join(scratchFolder(), 'wrong-clock.cjs');
  writeFileSync(
    file,
    `const realNow = Date.now;
    Date.now = () => realNow() + ${days * 86_400_000};
    globalThis.Date = new Proxy(Date, { construct: (Real, args) => new Real(...(args.length > 0 ? args : [Date.now()])) });`,
  );
  return { NODE_OPTIONS: `--require ${file}` };
}
