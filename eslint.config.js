import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

// A folder of src/ may import only from the ones before it.
const layers = [
  'text',
  'kube',
  'policy',
  'analysis',
  'service',
  'manifest',
  'cluster',
  'certificates',
  'report',
  'webhook',
  'monitor',
  'cli',
];
const pureLayers = new Set(['text', 'kube', 'policy', 'analysis']);

function boundariesOf(layer, position) {
  const later = [...layers.slice(position + 1).map((name) => `${name}/`), 'index\\.js'];
  const patterns = [
    { regex: `^(\\.\\./)+(${later.join('|')})`, message: `src/${layer} may not import a later layer.` },
  ];
  const rules = { 'no-restricted-imports': ['error', { patterns }] };
  if (layer === 'monitor') {
    patterns.push({ regex: '^(\\.\\./)+webhook/', message: 'The monitor and the webhook share only src/service.' });
  }
  if (layer !== 'cluster') {
    patterns.push({ regex: '^@kubernetes/client-node', message: 'Only src/cluster talks to Kubernetes.' });
  }
  if (pureLayers.has(layer)) {
    patterns.push({ regex: '^[^.]', message: `src/${layer} is pure: no I/O and no packages.` });
    rules['no-restricted-globals'] = ['error', 'process', 'console', 'fetch', 'setTimeout'];
    rules['no-restricted-properties'] = ['error', { object: 'Date', property: 'now', message: 'Pass the time in.' }];
  }
  return { files: [`src/${layer}/**/*.ts`], rules };
}

export default defineConfig(
  { ignores: ['dist', '.tools'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } } },
  { files: ['**/*.ts'], extends: [tseslint.configs.recommended] },
  { files: ['{test,bench,scripts}/**/*.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      'max-lines': ['error', { max: 300 }],
      eqeqeq: ['error', 'always', { null: 'ignore' }],
    },
  },
  layers.map(boundariesOf),
);
