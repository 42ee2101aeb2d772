import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { valueAt } from '../../src/kube/json.js';
import { code, page, table } from './markdown.js';

/** Each key of values.yaml that has a comment above it. */
export function valueReference(): string {
  const text = readFileSync(new URL('../../manifests/chart/values.yaml', import.meta.url), 'utf8');
  const values = load(text);
  const path: string[] = [];
  const rows = [...text.matchAll(/((?:^ *#.*\n)*)^( *)([\w./-]+):/gm)].flatMap(([, comment, indent, key]) => {
    path.splice(indent.length / 2, Infinity, key);
    const value = JSON.stringify(valueAt(values, path)) ?? '';
    const meaning = comment
      .replace(/^ *# ?/gm, '')
      .replaceAll('\n', ' ')
      .trim();
    return meaning === '' ? [] : [[code(path.join('.')), code(value), meaning]];
  });
  return page('manifests/chart/values.yaml', 'Chart values', table(['Value', 'Default', 'Meaning'], rows));
}
