import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { reportIn, repositoryWith, resourcesPatch, undeclared } from '../../support/files/check-repos.js';
import { folderWith, type Content } from '../../support/files/check.js';
import { runFix } from '../../support/files/fix.js';
import {
  documents,
  echoChart,
  fluxChart,
  fluxKustomization,
  helmRelease,
  namesIn,
} from '../../support/files/gitops.js';
import { DISK, limitRange, requests } from '../../support/objects.js';
import { lacks } from '../../support/programs.js';

const APPS = {
  'apps/shared/web.yaml': undeclared('web'),
  'apps/prod/kustomization.yaml': dump({ namePrefix: 'a-', resources: ['../shared/web.yaml'] }),
};
const cluster = (...objects: object[]) => ({ 'clusters/prod/apps.yaml': documents(...objects) });
const apps = (spec = {}) => cluster(fluxKustomization('apps', './apps/prod', spec));
const check = (files: Record<string, Content>, path = '.') => reportIn(repositoryWith(files), [path]);
const giving = (size: string) => [
  { patch: resourcesPatch('web', requests(size).resources), target: { kind: 'Deployment' } },
];

describe.skipIf(lacks('helm', 'kustomize'))('a folder that Flux builds', () => {
  test.each(['.', 'apps', 'apps/prod', 'clusters'])(
    'gets its targetNamespace and outer files, from %s',
    async (path) => {
      const report = await check({ ...APPS, ...apps({ targetNamespace: 'shop' }) }, path);
      expect([namesIn(report), report.errors]).toEqual([['shop/a-web'], []]);
    },
  );

  test('is the only kind that may read files outside itself, and never outside the checkout', async () => {
    expect((await check(APPS)).errors).toEqual([expect.stringContaining('which is outside this folder')]);
    const outside = folderWith({ 'web.yaml': undeclared('private') });
    for (const file of ['../../link/web.yaml', '../../.git/web.yaml']) {
      const kustomization = dump({ namespace: 'a', resources: [file] });
      const cwd = repositoryWith({
        ...apps(),
        '.git/web.yaml': undeclared('private'),
        'apps/prod/kustomization.yaml': kustomization,
      });
      symlinkSync(outside, join(cwd, 'link'));
      expect(await reportIn(cwd, ['apps'])).toMatchObject({
        findings: [],
        errors: [expect.stringContaining('leads out')],
      });
    }
  });

  test('needs no kustomization of its own, and is checked once for each namespace', async () => {
    const tenants = ['a', 'kube-system'].map((name) =>
      fluxKustomization(name, './apps/shared', { targetNamespace: name }),
    );
    const report = await check({ 'apps/shared/web.yaml': undeclared('web'), ...cluster(...tenants) });
    expect([namesIn(report), report.json.summary.excluded]).toEqual([['a/web'], 1]);
  });

  test('gets its patches and variables, which fix leaves to apply', async () => {
    const files = { ...APPS, ...apps({ patches: giving('${DISK}'), postBuild: { substitute: { DISK: '2Gi' } } }) };
    const { status, json } = await check(files);
    expect([status, json.summary.objects, json.unknownValues]).toEqual([0, 1, undefined]);
    expect((await runFix(repositoryWith(files), '.')).changes).toEqual([]);
    const wrong = await check({ ...APPS, ...apps({ patches: giving('2GB') }) });
    expect(wrong.errors).toEqual([expect.stringMatching(/^clusters\/prod\/apps.yaml:2 "2GB" is not a quantity/)]);
  });

  test('follows a cluster that manages itself, and whose root patches the Kustomizations below it', async () => {
    const patch = dump([{ op: 'add', path: '/spec/targetNamespace', value: 'patched' }]);
    const root = fluxKustomization('flux-system', './clusters/prod', {
      patches: [{ patch, target: { name: 'apps' } }],
    });
    const report = await check({
      ...APPS,
      ...apps(),
      'clusters/prod/flux-system/kustomization.yaml': 'resources: [sync.yaml]',
      'clusters/prod/flux-system/sync.yaml': dump(root),
    });
    expect([namesIn(report), report.errors]).toEqual([['patched/a-web'], []]);
  });

  test("a release gets its variables, and the LimitRanges of the cluster's other folders", async () => {
    const files = {
      ...echoChart('charts/echo'),
      'apps/prod/web.yaml': dump(helmRelease('web', { ...fluxChart('charts/echo'), values: { a: '${A}' } }, null)),
      'tenants/limits.yaml': dump(limitRange({ type: 'Container', defaultRequest: { [DISK]: '1Gi' } })),
    };
    const release = fluxKustomization('apps', './apps/prod', {
      targetNamespace: 'shop',
      postBuild: { substitute: { A: 'filled' } },
    });
    const limits = (targetNamespace: string) => fluxKustomization('tenants', './tenants', { targetNamespace });
    expect(namesIn(await check({ ...files, ...cluster(release, limits('other')) }))).toEqual(['shop/web-filled-x-x']);
    expect(await check({ ...files, ...cluster(release, limits('shop')) })).toMatchObject({ status: 0 });
  });

  test.each([
    ['lacks a file', 'namespace: a\nresources: [gone.yaml]'],
    ['fails', dump({ patches: [{ patch: resourcesPatch('gone', {}) }] })],
  ])('is still checked where one application %s', async (_, broken) => {
    const report = await check({
      'apps/prod/web.yaml': undeclared('web'),
      'apps/prod/broken/kustomization.yaml': broken,
      ...apps({ targetNamespace: 'shop' }),
    });
    expect([namesIn(report), report.errors]).toEqual([['default/web'], [expect.stringMatching(/^apps\/prod\/broken/)]]);
  });

  test('may come through an ArtifactGenerator', async () => {
    const generator = {
      apiVersion: 'source.extensions.fluxcd.io/v1beta1',
      kind: 'ArtifactGenerator',
      metadata: { name: 'all' },
      spec: {
        sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
        artifacts: [{ name: 'apps', copy: [{ from: '@repo/apps/**', to: '@artifact/' }] }],
      },
    };
    const sourceRef = { kind: 'ExternalArtifact', name: 'apps' };
    const report = await check({
      ...APPS,
      'clusters/prod/artifacts.yaml': dump(generator),
      ...cluster(fluxKustomization('apps', './prod', { sourceRef, targetNamespace: 'shop' })),
    });
    expect(namesIn(report)).toEqual(['shop/a-web']);
  });

  test.each([
    ['./apps/${STAGE}', {}, 'depends on "${STAGE}"'],
    ['./', { sourceRef: { kind: 'GitRepository', name: 'tenant' } }, 'not a folder of this checkout'],
  ])('the path %s is named with the reason', async (path, spec, reason) => {
    const unknown = fluxKustomization('other', path, { targetNamespace: 'other', ...spec });
    const report = await check({ 'apps/prod/web.yaml': undeclared('web'), ...cluster(unknown) });
    expect(namesIn(report)).toEqual(['default/web']);
    expect(report.json.notChecked).toMatchObject([{ name: 'other', reason: expect.stringContaining(reason) }]);
  });
});
