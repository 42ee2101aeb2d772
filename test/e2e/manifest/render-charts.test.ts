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
