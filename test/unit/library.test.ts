import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { expect, test } from 'vitest';
import * as library from '../../src/index.js';
import { folderWith, listOf, packagesLoadedBy } from '../support/files/check.js';
import { libraryExample } from '../support/files/library-example.js';
import { BAD_SPEC, container, deployment, DISK, limitRange, limits, pod } from '../support/objects.js';
import { run } from '../support/processes.js';
import { ROOT } from '../support/programs.js';

const { defaultsPatch, evaluate, footprints, parsePolicy, UserError } = library;
const BARE = deployment('web', { containers: [container('app')] });

test('the example in docs/library.md prints what the page shows, and loads no server or client', async () => {
  const { code, output } = libraryExample();
  const cwd = folderWith({ 'example.mjs': code });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/ephemeral-guard'));
  expect(await run(process.execPath, ['example.mjs'], { cwd })).toEqual({ status: 0, stdout: output, stderr: '' });
  const loaded = await packagesLoadedBy(['example.mjs'], cwd);
  expect(loaded.filter((name) => /ajv|fastify|kubernetes/.test(name))).toEqual(['ajv']);
});

test('the exports are the documented ones', () => {
  expect(Object.keys(library).sort()).toEqual([
    'UserError',
    'defaultsPatch',
    'evaluate',
    'footprints',
    'loadPolicyFile',
    'parsePolicy',
  ]);
});

test('each option counts', () => {
  const cluster = [limitRange({ type: 'Container', defaultRequest: { [DISK]: '1Gi' } })];
  const policy = parsePolicy('exemptions: [{reason: r, namespaces: [ml], expires: 2030-01-01}]');
  const rules = (options: library.Options) => evaluate(BARE, options).findings.map(({ rule }) => rule);
  expect(rules({})).toEqual(['ephemeral-storage-request']);
  expect(rules({ cluster })).toEqual([]);
  expect(rules({ defaults: true })).toEqual([]);
  expect(rules({ policy, namespace: 'ml', now: new Date('2030-01-01T23:00Z') })).toEqual([]);
  expect(rules({ policy, namespace: 'ml', now: new Date('2030-01-02T00:00Z') })).toHaveLength(1);
  expect(footprints(BARE, { cluster })).toMatchObject([{ namespace: 'default', requests: { [DISK]: '1Gi' } }]);
  expect(evaluate(BARE, { namespace: 'kube-system' })).toEqual({ judged: false, findings: [], problems: [] });
});

test("the patch fixes a workload's template, once", () => {
  const patched = jsonPatch.applyPatch(structuredClone(BARE), defaultsPatch(BARE) as any).newDocument;
  expect(evaluate(patched)).toEqual({ judged: true, findings: [], problems: [] });
  expect(defaultsPatch(patched)).toEqual([]);
});

test('bad input is named', () => {
  const invalid = pod('p', { containers: [container('app', limits('1GB'))] });
  const path = `spec.containers[0].resources.limits.${DISK}`;
  const problems = [{ path, message: '"1GB" is not a quantity', fix: 'write 1G' }];
  expect(evaluate(invalid)).toEqual({ judged: false, findings: [], problems });
  expect(() => footprints(invalid)).toThrow(new UserError(`${path}: "1GB" is not a quantity; write 1G`));
  expect(() => defaultsPatch(invalid)).toThrow(UserError);
  expect(() => evaluate(BAD_SPEC)).toThrow('expected a parsed Kubernetes object with an apiVersion and a kind');
  expect(() => evaluate(listOf(BARE))).toThrow('"List" is a list; pass each of its items');
  expect(() => evaluate(BARE, { policy: { mode: 'warn' } as any })).toThrow('must come from parsePolicy');
  expect(() => evaluate(BARE, { cluster: [limitRange({ type: 'container' })] })).toThrow('write Container');
});
