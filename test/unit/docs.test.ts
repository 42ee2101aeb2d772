import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { referencePages } from '../../scripts/reference/pages.js';
import { COMMANDS } from '../../src/commands/index.js';
import { evaluate, loadPolicyFile, parsePolicy } from '../../src/index.js';
import { POLICY_SCHEMA } from '../../src/policy/schema.js';
import { container, emptyDir, mounts, pod, requests } from '../support/objects.js';
import { cli } from '../support/processes.js';
import { ROOT } from '../support/programs.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const inDocs = readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`);
const PAGES = ['README.md', 'CONTRIBUTING.md', ...inDocs.filter((path) => path.endsWith('.md'))];
const blocks = (text: string, language: string) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(([, block]) => block);

test.each(Object.entries(referencePages()))('docs/%s is current; "npm run docs" writes it', (path, text) => {
  expect(read(`docs/${path}`)).toBe(text);
});

describe.each(PAGES)('%s', (page) => {
  const text = read(page);

  test('links to pages and headings that exist', () => {
    const anchorsOf = (path: string) =>
      (read(path).match(/^#+ .*/gm) ?? []).map((title) =>
        title
          .replace(/^#+ /, '')
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = [...text.matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
      const target = file === '' ? page : join(dirname(page), file);
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  test('shows only commands, flags and choices that exist', () => {
    const program = new Command();
    for (const register of COMMANDS) register(program);
    const unknown = [...text.matchAll(/(?:^|`|\$ |\| )ephemeral-guard ([a-z]+)\b([^`|#\n]*)/gm)].flatMap(
      ([line, name, rest]) => {
        const command = program.commands.find((each) => each.name() === name);
        if (!command) return line.startsWith('`') || line.startsWith('$') ? [name] : [];
        return [...rest.matchAll(/ (--?[A-Za-z][\w-]*)(?:[ =](\w+))?/g)].flatMap(([, flag, value]) => {
          const option = command.options.find(({ short, long }) => flag === short || flag === long);
          return option && (option.argChoices?.includes(value) ?? true) ? [] : [`${name} ${flag}`];
        });
      },
    );
    expect(unknown).toEqual([]);
  });

  test('shows policies that load', () => {
    const keys = [
      'policy',
      ...Object.keys(POLICY_SCHEMA.properties).filter((key) => key !== 'kind' && key !== 'apiVersion'),
    ];
    for (const block of blocks(text, 'yaml')) {
      if (Object.keys(load(block) as object).some((key) => keys.includes(key)))
        expect(() => parsePolicy(block)).not.toThrow();
    }
  });
});

test.each(['README.md', 'docs/nodes.md'])('%s shows what the commands print for the examples', async (page) => {
  const shown = blocks(read(page), 'console').flatMap((block) => [
    ...block.matchAll(/^\$ ephemeral-guard (.*examples.*)\n([^$]*)/gm),
  ]);
  expect(shown).not.toEqual([]);
  for (const [, line, output] of shown) {
    expect((await cli(line.split(' '), { cwd: ROOT })).stdout.trim()).toBe(output.trim());
  }
});

test('the recommended policy denies a 500Gi emptyDir behind a tiny request, and admits a pod that declares nothing', async () => {
  const policy = await loadPolicyFile(join(ROOT, 'examples/policy.yaml'));
  const errors = (spec: object) =>
    evaluate(pod('p', spec), { policy })
      .findings.filter(({ severity }) => severity === 'error')
      .map(({ rule }) => rule);
  const volumes = [emptyDir('work', '500Gi')];
  expect(errors({ containers: [container('app', { ...requests('50Mi'), ...mounts('work') })], volumes })).toEqual([
    'emptydir-exceeds-request',
  ]);
  expect(errors({ containers: [container('app', requests('1Ki'))] })).toEqual(['minimum-size']);
  expect(errors({ containers: [container('app')] })).toEqual([]);
});
