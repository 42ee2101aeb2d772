import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { create } from 'tar';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { checkIn, reportIn, repositoryWith, resourcesPatch } from '../../support/files/check-repos.js';
import { folderWith, type Content } from '../../support/files/check.js';
import {
  application,
  documents,
  echoChart,
  fluxChart,
  fluxSource,
  helmRelease,
  namesIn,
} from '../../support/files/gitops.js';
import { DISK, requests } from '../../support/objects.js';
import { scratchFolder } from '../../support/processes.js';
import { lacks } from '../../support/programs.js';

const ECHO = echoChart('charts/echo');
const LOCAL = fluxChart('./charts/echo');
const REPO_URL = 'https://git.example.invalid/shop/fleet.git';
const check = (files: Record<string, Content>, ...args: string[]) =>
  reportIn(repositoryWith({ ...ECHO, ...files }), args.length > 0 ? args : ['.']);
const argo = (source: object, name = 'web') =>
  application(name, { destination: { namespace: 'shop' }, source: { repoURL: REPO_URL, ...source } }, 'argocd');
const configMap = (name: string, data: object) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });

describe.skipIf(lacks('helm', 'kustomize'))('a release of a chart in the checkout', () => {
  const FILE = { 'values/web.yaml': 'a: file\nb: file\nc: file\n' };

  test.each<[string, Record<string, Content>, string]>([
    [
      'Flux: valuesFrom, then values',
      {
        'web.yaml': documents(
          helmRelease('web', {
            ...LOCAL,
            valuesFrom: [
              { kind: 'ConfigMap', name: 'web' },
              { kind: 'ConfigMap', name: 'web', valuesKey: 'one', targetPath: 'b' },
            ],
            values: { c: 'inline' },
          }),
          configMap('web', { 'values.yaml': FILE['values/web.yaml'], one: 'path' }),
        ),
      },
      'shop/web-file-path-inline',
    ],
    [
      'Flux: targetNamespace names the release, and valuesFiles count from the root',
      {
        ...FILE,
        'web.yaml': dump(
          helmRelease('web', {
            targetNamespace: 'prod',
            ...fluxChart('./charts/echo', { valuesFiles: ['values/web.yaml'] }),
          }),
        ),
      },
      'prod/prod-web-file-file-file',
    ],
    [
      'Flux: patched by an overlay, with a generated ConfigMap',
      {
        'base/kustomization.yaml': dump({
          resources: ['web.yaml'],
          configMapGenerator: [{ name: 'web', files: ['values.yaml'], options: { disableNameSuffixHash: true } }],
        }),
        'base/values.yaml': 'a: generated\n',
        'base/web.yaml': dump(helmRelease('web', { ...LOCAL, valuesFrom: [{ kind: 'ConfigMap', name: 'web' }] }, null)),
        'prod/kustomization.yaml': dump({ namespace: 'prod', resources: ['../base'], patches: [{ path: 'web.yaml' }] }),
        'prod/web.yaml': dump(helmRelease('web', { releaseName: 'shop', values: { b: 'patched' } }, null)),
      },
      'prod/shop-generated-patched-x',
    ],
    [
      'Argo CD: valueFiles, then valuesObject, then parameters',
      {
        ...FILE,
        'web.yaml': dump(
          argo({
            path: 'charts/echo',
            helm: {
              releaseName: 'shop',
              valueFiles: ['../../values/web.yaml', 'gone.yaml'],
              ignoreMissingValueFiles: true,
              values: 'a: ignored',
              valuesObject: { b: 'object', c: 'object' },
              parameters: [{ name: 'c', value: '$ARGOCD_APP_NAME' }],
            },
          }),
        ),
      },
      'shop/shop-file-object-web',
    ],
    [
      'Argo CD: a chart with no helm settings, and its override file',
      {
        'web.yaml': dump(argo({ path: 'charts/echo' })),
        'charts/echo/.argocd-source-web.yaml': dump({ helm: { parameters: [{ name: 'a', value: 'updated' }] } }),
      },
      'shop/web-updated-x-x',
    ],
    [
      'Argo CD: values from another source',
      {
        ...FILE,
        'web.yaml': dump(
          application('web', {
            destination: { namespace: 'shop' },
            sources: [
              { repoURL: REPO_URL, path: 'charts/echo', helm: { valueFiles: ['$own/values/web.yaml'] } },
              { repoURL: REPO_URL, ref: 'own' },
            ],
          }),
        ),
      },
      'shop/web-file-file-file',
    ],
    [
      'Argo CD: an app of apps that lists itself',
      {
        'root/Chart.yaml': 'apiVersion: v2\nname: root\nversion: 1.0.0\n',
        'root/values.yaml': 'a: nested\n',
        'root/templates/apps.yaml': documents(
          argo({ path: 'root' }, 'root'),
          argo({ path: 'charts/echo', helm: { valuesObject: { a: '{{ .Values.a }}' } } }),
        ),
      },
      'shop/web-nested-x-x',
    ],
    [
      'helmfile: files, then inline values, then set',
      {
        ...FILE,
        'helmfile.yaml': dump({ helmfiles: ['releases/*.yaml'] }),
        'releases/web.yaml': dump({
          releases: [
            { name: 'off', chart: '../charts/echo', installed: false },
            {
              ...{ name: 'web', namespace: 'shop', chart: '../charts/echo' },
              values: ['../values/web.yaml', { b: 'inline', c: 'inline' }],
              set: [{ name: 'c', value: 'set' }],
            },
          ],
        }),
      },
      'shop/web-file-inline-set',
    ],
  ])('%s', async (_, files, name) => {
    const report = await check(files);
    expect([namesIn(report), report.errors, report.json.notChecked]).toEqual([[name], [], []]);
    expect(report.json.findings).toMatchObject([
      { file: 'charts/echo/templates/deployment.yaml', valuesKey: `resources.requests.${DISK}` },
    ]);
  });

  test("Flux's postRenderers apply, and findings keep their template", async () => {
    const patched = (resources: object) => {
      const patch = resourcesPatch('web-x-x-x', resources);
      const postRenderers = [{ kustomize: { patches: [{ patch, target: { kind: 'Deployment' } }] } }];
      return check({ 'web.yaml': dump(helmRelease('web', { ...LOCAL, postRenderers })) });
    };
    expect(await patched(requests('1Gi').resources)).toMatchObject({ status: 0, json: { summary: { objects: 1 } } });
    expect((await patched({ requests: { cpu: '1' } })).json.findings).toMatchObject([
      { file: 'charts/echo/templates/deployment.yaml' },
    ]);
  });

  test('values from a Secret are named, and a chart that needs them is listed as not checked', async () => {
    const files = { 'web.yaml': dump(helmRelease('web', { ...LOCAL, valuesFrom: [{ kind: 'Secret', name: 'db' }] })) };
    const { stdout } = await checkIn(repositoryWith({ ...ECHO, ...files }), ['.']);
    expect(stdout).toContain('in: Deployment shop/web-x-x-x (release web in web.yaml)');
    expect(stdout).toContain('Not checked: the values in Secret "db" for web.');
    const needy = { ...files, 'charts/echo/templates/a.yaml': '# {{ required "set a password" .Values.password }}' };
    expect(await check(needy)).toMatchObject({
      errors: [],
      json: { notChecked: [{ name: 'web', reason: expect.stringMatching(/without Secret "db".*set a password/) }] },
    });
    expect(namesIn(await check(needy, '.', '--set', 'password=a'))).toEqual(['shop/web-x-x-x']);
  });

  test("a path in another repository is not taken for this checkout's", async () => {
    const { json } = await check({
      '.git/config': `[remote "origin"]\n\turl = git@git.example.invalid:fork/fleet.git\n`,
      'apps.yaml': documents(
        argo({ path: 'charts/echo' }),
        argo({ repoURL: 'https://git.example.invalid/vendor/charts', path: 'charts/echo', helm: {} }, 'vendor'),
      ),
    });
    expect(namesIn({ json })).toEqual(['shop/web-x-x-x']);
    expect(json.notChecked).toMatchObject([{ name: 'vendor', fix: 'pass --allow-remote' }]);
  });

  test('a changed template or values file checks the releases that use it', async () => {
    const entry = { name: 'other', chart: './charts/echo', values: ['values/web.yaml'] };
    const files = {
      ...FILE,
      'web.yaml': dump(helmRelease('web', LOCAL)),
      'helmfile.yaml': dump({ releases: [entry] }),
    };
    const changed = async (file: string) => namesIn(await check(files, '--changed', file));
    expect(await changed('values/web.yaml')).toEqual(['default/other-file-file-file']);
    expect(await changed('charts/echo/templates/deployment.yaml')).toEqual([
      'default/other-file-file-file',
      'shop/web-x-x-x',
    ]);
  });

  test.each<[string, Record<string, Content>]>([
    ['helmfile.yaml.gotmpl', { 'helmfile.yaml.gotmpl': 'releases:\n{{ exec "touch" (list "ran") }}\n' }],
    ['helmfile.yaml', { 'helmfile.yaml': 'releases:\n{{ range .Values.all }}\n- name: {{ . }}\n{{ end }}\n' }],
    [
      'helmfile.yaml',
      { 'helmfile.yaml': dump({ releases: [{ name: 'a', chart: './charts/echo', condition: 'a.enabled' }] }) },
    ],
    [
      'helmfile.d/a.yaml',
      {
        'helmfile.d/a.yaml': dump({ releases: [{ name: 'a', chart: '../charts/echo', values: ['../a.yaml.gotmpl'] }] }),
        'a.yaml.gotmpl': 'a: {{ env "A" }}',
      },
    ],
  ])('%s that needs helmfile is an error, whose remedy is a pipe (%#)', async (file, files) => {
    expect((await check(files)).errors).toEqual([
      expect.stringContaining(`; run "helmfile -f ${file} template | ephemeral-guard check -"`),
    ]);
  });

  test('reads nothing outside the checkout', async () => {
    const outside = folderWith({ 'private.yaml': 'a: private\n', ...echoChart('echo') });
    const withHelm = (helm: object, name: string) => argo({ path: 'charts/echo', helm }, name);
    const cwd = repositoryWith({
      ...ECHO,
      '.git/token': 'a: private\n',
      'apps.yaml': documents(
        withHelm({ valueFiles: [join('../../..', outside.split('/').at(-1)!, 'private.yaml')] }, 'above'),
        withHelm({ valueFiles: ['/link/private.yaml'] }, 'link'),
        withHelm({ valueFiles: ['/.git/token'] }, 'git'),
        withHelm({ fileParameters: [{ name: `a=${outside}/private.yaml,b`, path: 'values.yaml' }] }, 'key'),
        withHelm({ releaseName: `--values=${outside}/private.yaml` }, 'flag'),
        argo({ path: 'link/echo', helm: {} }, 'chart'),
      ),
    });
    symlinkSync(outside, join(cwd, 'link'));
    const { errors, json } = await reportIn(cwd, ['apps.yaml']);
    expect([json.findings, errors.length, json.notChecked.length]).toEqual([[], 5, 1]);
  });
});

describe.skipIf(lacks('helm'))('a release of a remote chart', async () => {
  const file = join(scratchFolder(), 'echo.tgz');
  create({ cwd: folderWith(echoChart('echo')), file, gzip: true, sync: true }, ['echo']);
  const index = { apiVersion: 'v1', entries: { echo: [{ name: 'echo', version: '1.0.0', urls: ['echo.tgz'] }] } };
  const served: Record<string, string | Buffer> = { '/index.yaml': dump(index), '/echo.tgz': readFileSync(file) };
  const asked: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    asked.push(url);
    response.writeHead(url in served ? 200 : 404).end(served[url]);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  afterAll(() => void server.close());
  beforeEach(() => void (asked.length = 0));

  const flux = (version: string) =>
    helmRelease('flux', {
      ...fluxChart('echo', { version, sourceRef: { kind: 'HelmRepository', name: 'vendor' } }),
      values: { a: 'a' },
    });
  const cwd = (version: string) =>
    repositoryWith({
      'sources/vendor.yaml': dump(fluxSource('HelmRepository', 'vendor', { url })),
      'apps/all.yaml': documents(flux(version), argo({ repoURL: url, chart: 'echo', targetRevision: version }, 'argo')),
      'apps/helmfile.yaml': dump({
        repositories: [{ name: 'vendor', url }],
        releases: [{ name: 'file', chart: 'vendor/echo', version }],
      }),
    });

  test('is not fetched without --allow-remote', async () => {
    const { json, errors } = await reportIn(cwd('1.x'), ['apps']);
    expect(json.notChecked.map(({ name, fix }: any) => `${name}: ${fix}`)).toEqual([
      'flux: pass --allow-remote',
      'argo: pass --allow-remote',
    ]);
    expect([errors, asked]).toEqual([[expect.stringMatching(/"file" was not rendered.*pass --allow-remote/)], []]);
  });

  test('is fetched once with it, and its findings point at the release', async () => {
    const report = await reportIn(cwd('1.x'), ['apps', '--allow-remote']);
    expect(namesIn(report)).toEqual(['default/file-x-x-x', 'shop/argo-x-x-x', 'shop/flux-a-x-x']);
    expect(report.findings.map((finding) => finding.split(':')[0])).toEqual([
      'apps/helmfile.yaml',
      'apps/all.yaml',
      'apps/all.yaml',
    ]);
    expect(asked).toEqual(['/index.yaml', '/echo.tgz']);
  });

  test('that cannot be fetched is an input error', async () => {
    const { status, errors } = await reportIn(cwd('2.0.0'), ['apps', '--allow-remote']);
    expect([status, errors]).toEqual([
      2,
      Array(3).fill(expect.stringMatching(/"2.0.0" not found.*address and version/)),
    ]);
  });
});
