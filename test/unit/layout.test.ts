import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { groupBy } from '../../src/text/group.js';
import { ROOT } from '../support/programs.js';

test('a type name means one thing in the whole source', () => {
  const files = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' });
  const declarations = files
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => {
      const found = readFileSync(join(ROOT, 'src', file), 'utf8').matchAll(
        /^(?:export )?(?:interface|type|class) (\w+)/gm,
      );
      return Array.from(found, ([, name]) => ({ name, file }));
    });
  expect(declarations).toContainEqual({ name: 'Policy', file: join('policy', 'policy.ts') });
  expect([...groupBy(declarations, ({ name }) => name).values()].filter(({ length }) => length > 1)).toEqual([]);
});
