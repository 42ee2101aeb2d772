import { jsonText } from '../json.js';
import type { CheckedObject, PlacedFinding } from './report.js';

/** The `jsonText` of what `wrap` makes of a list with an item for each finding. It holds one item at a time. */
export function* jsonOfFindings(
  objects: readonly CheckedObject[],
  item: (object: CheckedObject, finding: PlacedFinding) => unknown,
  wrap: (list: readonly unknown[]) => unknown,
): Generator<string> {
  // No input can guess it. Loading node:crypto for a UUID would slow every start.
  const marker = `findings-${Math.random()}`;
  const [before = '', after = ''] = jsonText(wrap([marker])).split(`"${marker}"`);
  const newLine = before.slice(before.lastIndexOf('\n'));
  yield before.trimEnd();
  let comma = '';
  for (const object of objects) {
    for (const finding of object.findings) {
      yield comma + `\n${jsonText(item(object, finding)).trimEnd()}`.replaceAll('\n', newLine);
      comma = ',';
    }
  }
  yield comma === '' ? after.trimStart() : after;
}
