import { join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { chart, checkIn, reportIn, repositoryWith, undeclared } from '../../support/files/check-repos.js';
import { folderWith } from '../../support/files/check.js';
import { DISK } from '../../support/objects.js';
import { run } from '../../support/processes.js';
import { lacks, program } from '../../support/programs.js';

const REQUEST = 'ephemeral-storage-request';
const REQUESTED = { requests: { [DISK]: '1Gi' } };

describe.skipIf(lacks('helm', 'kustomize'))('charts', () => {
  const WEB = chart('web', 'web');
  const IN_TEMPLATE = `web/templates/deployment.yaml:17 ${REQUEST}`;

  test('--values, --set and -n go to Helm', async () => {
    const cwd = repositoryWith({ ...WEB, 'a,"b".yaml': dump({ resources: REQUESTED }) });
    expect((await reportIn(cwd, ['web', '-n', 'shop'])).json.findings).toMatchObject([{ namespace: 'shop' }]);
    expect((await reportIn(cwd, ['web', '--values', 'a,"b".yaml'])).status).toBe(0);
    expect((await reportIn(cwd, ['web', '--set', `resources.requests.${DISK}=1GB`])).errors).toEqual([
      'web/templates/deployment.yaml:17 "1GB" is not a quantity; write 1G',
    ]);
    expect((await checkIn(cwd, ['web', '--values', 'gone.yaml'])).stderr).toMatch(
      /^error: --values gone.yaml: there is no/,
    );
  });

  test('subcharts are rendered through their parent, also by alias and from file://', async () => {
    const dependencies = [
      { name: 'db', version: '1.0.0', alias: 'store' },
      { name: 'cache', version: '1.0.0' },
      { name: 'web', version: '1.0.0', repository: 'file://../web' },
    ];
    const cwd = repositoryWith({
      ...WEB,
      ...chart('shop', 'shop', { dependencies }),
      ...chart('shop/charts/database', 'db'),
      ...chart('shop/charts/cache', 'cache'),
      ...chart('common', 'common', { type: 'library' }),
      'shop/values.yaml': dump({ resources: REQUESTED, cache: { resources: REQUESTED } }),
    });
    const { findings, errors } = await reportIn(cwd, ['.']);
    expect([findings.sort(), errors]).toEqual([
      [`shop/charts/database/templates/deployment.yaml:17 ${REQUEST}`, IN_TEMPLATE],
      [],
    ]);
  });

  test("a manifest beside the templates is checked, and a template's own data is not", async () => {
    const cwd = repositoryWith({
      ...WEB,
      'web/examples/a.yaml': undeclared('a'),
      'web/files/b.yaml': '{{ if .Values.b }}\nb: 1\n{{ end }}',
    });
    expect(await reportIn(cwd, ['.'])).toMatchObject({
      errors: [],
      findings: [`web/examples/a.yaml:15 ${REQUEST}`, IN_TEMPLATE],
    });
  });

  test('--exclude "*/templates" works from any folder, with no Helm', async () => {
    const folder = repositoryWith({ ...WEB, 'web/examples/a.yaml': undeclared('a') });
    for (const cwd of [folder, join(folder, 'web')]) {
      const { errors, json } = await reportIn(cwd, ['.', '--exclude', '*/templates'], { programs: [] });
      expect([errors, json.findings.map(({ name }: any) => name)]).toEqual([[], ['a']]);
    }
  });

  test('--exclude leaves out single templates', async () => {
    const cwd = repositoryWith({ ...WEB, 'web/templates/tests/ping.yaml': undeclared('ping') });
    expect((await reportIn(cwd, ['.', '--exclude', '*/tests'])).findings).toEqual([IN_TEMPLATE]);
  });

  test('piped output points at its templates', async () => {
    const cwd = repositoryWith(WEB);
    const input = (await run(program('helm'), ['template', 'web'], { cwd })).stdout;
    expect((await reportIn(cwd, ['-'], { input })).findings).toEqual([IN_TEMPLATE]);
    expect((await reportIn(join(cwd, 'web'), ['-'], { input })).findings).toEqual([IN_TEMPLATE.replace('web/', '')]);
    expect((await reportIn(folderWith({}), ['-'], { input })).findings).toEqual([IN_TEMPLATE.replace(':17', '')]);
  });

  test('a finding names the values key that was seen to set its field', async () => {
    const spec = [
      'containers:',
      '- {name: app, image: a, resources: {{ toJson .Values.app.resources }}}',
      '- {name: fixed, image: a}',
      '- {name: hidden, image: a, resources: {{ toJson .Values.undocumentedResources }}}',
      '{{- range .Values.sidecars }}',
      '- {{ toJson . }}',
      '{{- end }}',
      'volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: {{ toJson .Values.shm.size }}}}]',
    ];
    const cwd = repositoryWith({
      ...chart('shop', 'shop', { dependencies: [{ name: 'db', version: '1.0.0', alias: 'store' }] }),
      ...chart('shop/charts/db', 'db'),
      'shop/values.yaml': dump({
        ...{ resources: {}, app: { resources: {} }, strict: { resources: {} }, shm: {} },
        sidecars: [{ name: 'log', image: 'a' }],
      }),
      'shop/values.schema.json': { properties: { strict: { properties: { resources: { maxProperties: 0 } } } } },
      'shop/templates/deployment.yaml': `apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  ${spec.join('\n  ')}\n`,
    });
    const { findings } = (await reportIn(cwd, ['.'])).json;
    const keys = findings.map(({ subject, valuesKey }: any) => `${subject} ${valuesKey}`);
    expect(keys.sort()).toEqual([
      `app app.resources.requests.${DISK}`,
      `app store.resources.requests.${DISK}`,
      'fixed undefined',
      `hidden undocumentedResources.requests.${DISK}`,
      `log sidecars[0].resources.requests.${DISK}`,
      'shm shm.size',
    ]);
    const set = findings.flatMap(({ valuesKey }: any) =>
      valuesKey && !valuesKey.includes('[') ? ['--set', `${valuesKey}=64Mi`] : [],
    );
    const left = (await reportIn(cwd, ['.', ...set])).json.findings;
    expect(left.map(({ subject }: any) => subject).sort()).toEqual(['fixed', 'log']);
  });

  test("charts find the built-in APIs of the policy's version, and the others are named", async () => {
    const behind = (api: string, name: string) =>
      `{{ if .Capabilities.APIVersions.Has "${api}" }}\n${undeclared(`{{ .Release.Name }}-${name}`)}{{ end }}`;
    const cwd = repositoryWith({
      'web/Chart.yaml': WEB['web/Chart.yaml']!,
      'web/templates/a.yaml': behind('networking.k8s.io/v1/ServiceCIDR', 'new').replaceAll("'", ''),
      'web/templates/b.yaml': behind('example.com/v1/Widget', 'custom').replaceAll("'", ''),
      'web/templates/c.yaml': behind('batch/v1/CronJob', 'old').replaceAll("'", ''),
      'policy.yaml': dump({ kubelet: { version: '1.30' } }),
    });
    const seen = async (...args: string[]) => {
      const { json } = await reportIn(cwd, ['web', '--release-name', 'a', ...args]);
      return [json.findings.map(({ name }: any) => name), json.missingApis];
    };
    expect(await seen()).toEqual([['a-new', 'a-old'], ['example.com/v1/Widget']]);
    expect(await seen('--policy', 'policy.yaml', '--api-versions', 'a/v1,example.com/v1/Widget')).toEqual([
      ['a-custom', 'a-old'],
      undefined,
    ]);
  });

  test('a baseline covers objects whose names are random', async () => {
    const cwd = repositoryWith({
      ...WEB,
      'web/templates/job.yaml': undeclared('web').replace('name: web', 'name: j{{ randAlpha 9 | lower }}'),
    });
    await checkIn(cwd, ['.', '--write-baseline', 'known.json']);
    expect((await checkIn(cwd, ['.', '--baseline', 'known.json'])).stdout).toBe(
      'No new findings in 2 workloads.\nHidden: 2 findings by the baseline.\n',
    );
  });
});
