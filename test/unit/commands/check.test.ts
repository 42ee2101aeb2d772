import { dump } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { RULES } from '../../../src/policy/rules/index.js';
import { folderWith, listOf, type Content } from '../../support/files/check.js';
import { BAD_SPEC, container, deployment, GOOD_SPEC, limits, pod } from '../../support/objects.js';
import { cli } from '../../support/processes.js';

const FILES = {
  'bad.yaml': dump(pod('bad', { containers: [container('app')] })),
  'good.yaml': dump(deployment('good', GOOD_SPEC)),
  'logs.yaml': dump(pod('logs', { containers: [container('app', limits('10Mi'))] })),
  'unit.yaml': dump(pod('unit', { containers: [container('app', limits('1GB'))] })),
  'values.yaml': 'replicas: 1\n',
};

const check = (args: string[], files: Record<string, Content> = FILES, input?: string) =>
  cli(['check', ...args], { cwd: folderWith(files), input });

describe('check', () => {
  test('takes -o=json and -n=shop, as kubectl does', async () => {
    const { stdout } = await check(['bad.yaml', '-o=json', '-n=shop']);
    expect(JSON.parse(stdout).findings).toMatchObject([{ namespace: 'shop' }]);
  });

  test('prints as a compiler does, and goes on past an input error', async () => {
    expect(await check(['bad.yaml', 'unit.yaml', 'good.yaml', 'values.yaml'])).toEqual({
      status: 2,
      stdout: `bad.yaml:7:7: error[ephemeral-storage-request]: container "app" has no ephemeral-storage request
    7 |     - name: app
      |       ^^^^^^^^^ no resources.requests.ephemeral-storage
    in: Pod default/bad
   fix: set resources.requests.ephemeral-storage to 50Mi or more

1 error in 2 workloads.
1 input error, which may hide more findings.
Not checked: 1 document that is not a Kubernetes object.
`,
      stderr: `unit.yaml:11:11: error: "1GB" is not a quantity
   11 |           ephemeral-storage: 1GB
      |           ^^^^^^^^^^^^^^^^^^^^^^
   fix: write 1G

`,
    });
  });

  test.each([
    [['good.yaml'], 0],
    [['logs.yaml'], 0],
    [['logs.yaml', '--fail-on', 'warning'], 1],
    [['bad.yaml'], 1],
    [['bad.yaml', '--fail-on', 'never'], 0],
    [['bad.yaml', '--defaults'], 0],
    [['good.yaml', 'gone.yaml', '--fail-on', 'never'], 2],
    [['values.yaml'], 2],
    [['values.yaml', '--allow-empty'], 0],
    [['good.yaml', '-n', ''], 2],
  ])('%j exits with %i', async (args, status) => {
    expect((await check(args)).status).toBe(status);
  });

  test('reads stdin, and an empty one is an error', async () => {
    expect((await check(['-'], {}, FILES['bad.yaml'])).stdout).toMatch(/^<stdin>:7:7: error/);
    expect(await check(['-'], {}, '')).toEqual({
      status: 2,
      stdout: '',
      stderr: 'error: no Kubernetes object in the input: it is empty\n',
    });
  });

  test('skips a policy file, which alone does not pass', async () => {
    const files = { 'policy.yaml': 'apiVersion: ephemeral-guard/v1\nkind: Policy\n', 'good.yaml': FILES['good.yaml'] };
    const both = await check(['.', '-o', 'json'], files);
    expect([both.status, JSON.parse(both.stdout).summary.skipped]).toEqual([0, 1]);
    expect(await check(['policy.yaml'], files)).toEqual({
      status: 2,
      stdout: '',
      stderr: 'error: no Kubernetes object in the input: policy.yaml is a policy; pass it as --policy\n',
    });
  });

  test('says by name what it did not check', async () => {
    const runner = { ...deployment('ci', BAD_SPEC), apiVersion: 'example.com/v1', kind: 'Runner' };
    const { status, stdout, stderr } = await check(['.'], {
      'a.json': listOf(pod('dns', BAD_SPEC, { namespace: 'kube-system' }), runner),
    });
    expect([status, stdout]).toEqual([
      0,
      'No findings in 0 workloads.\n' +
        'Not checked: 1 workload in the excluded namespace "kube-system".\n' +
        'Not checked: 1 object of unknown kind (Runner).\n',
    ]);
    expect(stderr).toContain('note: Runner "ci" holds containers but was not checked');
  });

  test('shows neither a long line nor what may be secret', async () => {
    const env = [{ name: 'K', value: 'hunter2' }];
    const { stdout, stderr } = await check(['.'], {
      'long.json': listOf(...Array.from({ length: 50 }, () => pod('p', BAD_SPEC))),
      'env.json': pod('env', { containers: [{ name: 'a', env }] }),
      'secret.yaml': 'apiVersion: v1\nkind: Secret\nstringData:\n  password: a: hunter2\n',
    });
    expect(stdout).toContain('    1 | ... "name":"a" ...\n');
    expect(stderr).toContain('secret.yaml:4:');
    expect(stdout + stderr).not.toContain('hunter2');
    expect(Math.max(...stdout.split('\n').map((line) => line.length))).toBeLessThan(130);
  });
});

describe('formats', () => {
  const output = async (format: string) => (await check(['.', '-o', format])).stdout;

  test('json', async () => {
    const { findings, inputErrors, summary } = JSON.parse(await output('json'));
    expect(findings[0]).toEqual({
      ...{ rule: 'ephemeral-storage-request', severity: 'error', kind: 'Pod', namespace: 'default', name: 'bad' },
      ...{ subject: 'app', resource: 'ephemeral-storage', file: 'bad.yaml', line: 7, column: 7 },
      path: 'spec.containers[0].resources.requests.ephemeral-storage',
      message: 'container "app" has no ephemeral-storage request',
      fix: 'set resources.requests.ephemeral-storage to 50Mi or more',
    });
    expect(inputErrors).toEqual([
      { message: '"1GB" is not a quantity', fix: 'write 1G', file: 'unit.yaml', line: 11, column: 11 },
    ]);
    expect(summary).toEqual({ objects: 3, errors: 1, warnings: 1, files: 5, inputErrors: 1, excluded: 0, skipped: 1 });
  });

  test('sarif', async () => {
    const { version, runs } = JSON.parse(await output('sarif'));
    const [{ tool, results, invocations }] = runs;
    expect(version).toBe('2.1.0');
    expect(
      results.map(({ ruleId, ruleIndex, level }: any) => [ruleId, tool.driver.rules[ruleIndex].id, level]),
    ).toEqual([
      ['ephemeral-storage-request', 'ephemeral-storage-request', 'error'],
      ['log-budget', 'log-budget', 'warning'],
    ]);
    expect(results[0].locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: 'bad.yaml' },
      region: { startLine: 7, startColumn: 7, endColumn: 16 },
    });
    expect(invocations).toMatchObject([
      { executionSuccessful: false, toolExecutionNotifications: [{ level: 'error' }] },
    ]);
  });

  test('junit fails only what --fail-on does', async () => {
    const xml = await output('junit');
    expect(xml).toContain('<testsuites name="ephemeral-guard" tests="4" failures="1" errors="1">');
    expect(xml).toContain('<testcase classname="good.yaml" name="Deployment default/good"/>');
    expect((await check(['.', '-o', 'junit', '--fail-on', 'warning'])).stdout).toContain('tests="4" failures="2"');
  });

  test('github', async () => {
    expect((await output('github')).split('\n').slice(0, 2)).toEqual([
      '::error file=unit.yaml,line=11,col=11,endColumn=32,title=input error::"1GB" is not a quantity. Fix: write 1G.',
      '::error file=bad.yaml,line=7,col=7,endColumn=15,title=ephemeral-storage-request::Pod default/bad: container "app" has no ephemeral-storage request. Fix: set resources.requests.ephemeral-storage to 50Mi or more.',
    ]);
  });
});

test.each(['text', 'json', 'sarif', 'junit', 'github'])(
  'no text from a file starts a CI command in %s',
  async (format) => {
    const commands = '##[error]a ##vso[task.setvariable]b ##teamcity[c]';
    const { stdout, stderr } = await check(['.', '-o', format], {
      '::error::a.yaml': dump(pod(commands, BAD_SPEC)).replace('name: app', `name: app # ${commands}`),
      ' ::warning::##[error].yaml': dump(pod('p', { containers: [container('a', limits(commands))] })),
      // The mark ends between "##" and "[".
      'split.yaml': 'a: "b"##[error]\n c: d\n',
      'kind.json': { ...deployment('a', BAD_SPEC), apiVersion: 'example.com/v1', kind: commands },
    });
    expect(stdout + stderr).toContain('teamcity[c]');
    expect(stdout + stderr).not.toMatch(/##\w*\[/);
    expect(stdout.replace(/^::error file=.*/gm, '') + stderr).not.toMatch(/^\s*::/m);
  },
);

describe('hostile names stay text', () => {
  const NAME = 'x\n::error::a\r\u001b[2J\u009b\u202e"\'<b>&]]>%0A,{0}[a](b)';
  const FILE = `${NAME}.json`;
  const runner = { ...deployment(NAME, BAD_SPEC), apiVersion: 'example.com/v1', kind: `##[error]${NAME}` };
  const files = {
    [FILE]: listOf(
      pod(NAME, { containers: [container(NAME)] }),
      pod('p', { containers: [container('a', limits(NAME))] }),
      runner,
    ),
    'raw.yaml': dump(pod('raw', BAD_SPEC)).replace('name: app', 'name: app # \u001b[2J\u009b\u202e'),
  };
  const output = async (format: string) => {
    const { stdout, stderr } = await check(['.', '-o', format], files);
    expect(stdout + stderr).not.toMatch(/[^\n -~]/);
    expect(stderr).not.toMatch(/^\s*::/m);
    return stdout;
  };

  test('text', async () => {
    const text = await output('text');
    expect(text).toContain('- name: app # \\u001b[2J\\u009b\\u202e\n');
    expect(text).toContain('in: Pod default/x\\n::error::a\\r\\u001b[2J');
  });

  test('json', async () => {
    expect(JSON.parse(await output('json')).findings.at(-1)).toMatchObject({ name: NAME, subject: NAME, file: FILE });
  });

  test('sarif', async () => {
    const { message, locations } = JSON.parse(await output('sarif')).runs[0].results.at(-1);
    expect(message.text).toContain('{{0}}\\[a\\](b)');
    expect(locations[0].physicalLocation.artifactLocation.uri).toBe(encodeURIComponent(FILE));
  });

  test('junit', async () => {
    const tag = /<\/?(?:testsuites?|testcase|failure|error|system-out)(?: \w+="[^"<>]*")*\/?>/g;
    const rest = (await output('junit')).replace(/^<\?xml.*/, '').replace(tag, '');
    expect(rest).toContain("&quot;'&lt;b&gt;&amp;]]&gt;");
    expect(rest).not.toMatch(/[<>]|&(?!amp;|lt;|gt;|quot;)/);
  });

  test('github', async () => {
    const lines = (await output('github')).trimEnd().split('\n');
    expect(lines.pop()).not.toMatch(/^::|##\[/);
    expect(lines).toHaveLength(4);
    for (const line of lines) {
      expect(line).toMatch(/^::error file=[^:,]+,line=\d+,col=\d+,endColumn=\d+,title=[\w -]+::/);
      expect(line).not.toContain('%0A');
    }
  });
});

describe('rules', () => {
  const policy = 'rules: {job-ttl: warning}\noverrides: [{namespaces: [ci-*], rules: {job-ttl: error}}]';
  const rules = (...args: string[]) => cli(['rules', ...args], { cwd: folderWith({ 'p.yaml': policy }) });

  test('lists all, with the severity that the policy gives', async () => {
    expect(JSON.parse((await rules('-o', 'json')).stdout).rules).toHaveLength(RULES.length);
    expect((await rules('--policy', 'p.yaml')).stdout).toMatch(/^job-ttl +warning\* +A Job that/m);
    expect(JSON.parse((await rules('job-ttl', '--policy', 'p.yaml', '-n', 'ci-1', '-o', 'json')).stdout)).toMatchObject(
      {
        rules: [{ name: 'job-ttl', severity: 'error', defaultSeverity: 'disabled' }],
      },
    );
  });

  test('explains one, or suggests its name', async () => {
    expect((await rules('job-ttl')).stdout).toMatch(
      /^job-ttl: disabled\n[^]*\nWhy it matters\n[^]*\nFix\n {2}Set spec/,
    );
    expect(await rules('jobttl')).toMatchObject({
      status: 2,
      stderr: 'error: there is no rule "jobttl"; did you mean job-ttl?\n',
    });
  });
});
