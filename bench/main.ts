import { readdirSync, readFileSync } from 'node:fs';
import { table } from '../src/report/table.js';
import type { Measure } from './measure.js';

/** Each is a file here that exports `measure`. */
const PARTS = readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith('.ts'))
  .filter((file) => /^export .*\bmeasure\b/m.test(readFileSync(new URL(file, import.meta.url), 'utf8')))
  .map((file) => file.replace(/\.ts$/, ''));

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !PARTS.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Name any of: ${PARTS.join(', ')}.`);
  process.exit(2);
}

const verdict = ({ target }: Measure) => (target === undefined ? '' : target.met ? 'met' : 'MISSED');

let missed = false;
for (const name of asked.length > 0 ? asked : PARTS) {
  console.error(`Measuring ${name} ...`);
  const measures: Measure[] = await (await import(`./${name}.js`)).measure();
  const rows = measures.map((measure) => [measure.name, measure.result, measure.target?.text ?? '', verdict(measure)]);
  console.log(`${table([['Measure', 'Result', 'Target', ''], ...rows]).join('\n')}\n`);
  missed ||= measures.some(({ target }) => target?.met === false);
}
process.exit(missed ? 1 : 0);
