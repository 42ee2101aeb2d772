import fs, { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Cache } from '../../../src/cluster/cache.js';
import { Connection } from '../../../src/cluster/connection.js';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { kubeconfigOf, NO_PROXIES, oneContext, startProxies, writeFiles } from '../../support/cluster/kubeconfig.js';
import { reservePorts } from '../../support/ports.js';
import { CLI, Daemon, eventually, run } from '../../support/processes.js';
import { CONTROL_PLANE, findProgram, lacks, program } from '../../support/programs.js';

type Files = Parameters<typeof writeFiles>[0];

interface Invocation {
  flags?: string[];
  env?: NodeJS.ProcessEnv;
}

const MASTERS = ['system:masters'];
const V1 = 'client.authentication.k8s.io/v1';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', resources: [{ resources: ['limitranges'] }] }],
};

/** Notes each run, and prints a credential with the status in $STATUS. */
const PLUGIN = `#!/bin/sh
printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> "$RUNS"
echo "Open the login page, $1" >&2
printf '{"apiVersion": "${V1}", "kind": "ExecCredential", "status": %s}' "$STATUS"
`;

describe.skipIf(lacks(...CONTROL_PLANE))('given the same kubeconfig as kubectl', () => {
  let plane: ControlPlane;
  let cluster: { server: string; 'certificate-authority-data': string };
  let port: number;
  let logFile: string;
  let certificate: { cert: string; key: string };
  const tokenOf = (user: string) => JSON.parse(readFileSync(plane.kubeconfigFor(user), 'utf8')).users[0].user.token;
  const user = (name: string) => ({ token: tokenOf(name) });

  beforeAll(async () => {
    const folder = writeFiles({ 'policy.json': AUDIT_POLICY });
    const [cert, key] = [join(folder, 'user.crt'), join(folder, 'user.key')];
    const subject = ['-subj', '/CN=carol/O=system:masters', '-days', '1', '-nodes'];
    await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', ...subject, '-out', cert, '-keyout', key]);
    certificate = { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
    logFile = join(folder, 'audit.log');
    plane = await ControlPlane.start({
      users: { ann: MASTERS, bob: MASTERS },
      apiServerFlags: [
        `--audit-policy-file=${folder}/policy.json`,
        `--audit-log-path=${logFile}`,
        `--client-ca-file=${cert}`,
      ],
    });
    cluster = { server: plane.url, 'certificate-authority-data': Buffer.from(plane.ca).toString('base64') };
    port = Number(new URL(plane.url).port);
    await Promise.all([plane.createNamespace('first'), plane.createNamespace('second')]);
  });

  afterAll(() => plane?.stop());

  const logged = () =>
    readFileSync(logFile, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));

  const COMMANDS = {
    kubectl: () => [program('kubectl'), 'get', 'limitranges', `--cache-dir=${plane.file('kubectl-cache')}`],
    'ephemeral-guard': () => [process.execPath, CLI, 'audit'],
  };

  /** Both commands list LimitRanges. `seen` is what the API server's audit log says of that request. */
  async function runAs(client: keyof typeof COMMANDS, folder: string, { flags = [], env }: Invocation) {
    const before = logged().length;
    const [command, ...args] = COMMANDS[client]();
    const result = await run(command!, [...args, ...flags], {
      cwd: folder,
      env: { ...NO_PROXIES, HOME: folder, KUBECONFIG: 'kube/config', RUNS: join(folder, 'runs'), ...env },
    });
    if (result.status !== 0) return { ...result, seen: undefined };
    const isOwn = ({ userAgent }: any) => userAgent.startsWith(client);
    const entry = await eventually(() => logged().slice(before).find(isOwn) ?? false);
    return {
      ...result,
      seen: { user: entry.user.username, as: entry.impersonatedUser, in: entry.objectRef.namespace },
    };
  }

  /** Runs both, and checks that they reach the API server as the same user, and that `observe` finds the same. */
  async function both<Observed>(files: Files, invocation: Invocation = {}, observe?: (folder: string) => Observed) {
    const folder = writeFiles(files);
    const kubectl = { ...(await runAs('kubectl', folder, invocation)), observed: observe?.(folder) };
    const ours = { ...(await runAs('ephemeral-guard', folder, invocation)), observed: observe?.(folder) };
    expect([ours.seen, ours.observed], kubectl.stderr + ours.stderr).toEqual([kubectl.seen, kubectl.observed]);
    return ours;
  }

  const alone = (context: string, name: string, namespace: string, server = cluster) =>
    kubeconfigOf({
      clusters: { shared: server },
      users: { shared: user(name) },
      contexts: { [context]: { cluster: 'shared', user: 'shared', namespace } },
      current: context,
    });

  describe('a list of files', () => {
    test('takes the current context, and a name that two define, from the first', async () => {
      const dead = { ...cluster, server: `https://127.0.0.1:${await reservePorts(1)}` };
      const files = { a: alone('a', 'ann', 'first'), b: alone('b', 'bob', 'second', dead) };
      const env = { KUBECONFIG: 'a:b' };
      expect(await both(files, { env })).toMatchObject({
        seen: { user: 'ann', in: 'first' },
        stdout: expect.stringContaining(`Context "a" (${plane.url})`),
      });
      expect((await both(files, { env, flags: ['--context=b'] })).seen).toMatchObject({ user: 'ann', in: 'second' });
    });

    test('skips missing and empty ones, and resolves each path from its own file', async () => {
      const files = {
        empty: '',
        'x/config': kubeconfigOf({ clusters: { c: { server: plane.url, 'certificate-authority': 'ca.crt' } } }),
        'x/ca.crt': plane.ca,
        'y/config': kubeconfigOf({ users: { u: { 'client-certificate': 'tls.crt', 'client-key': 'tls.key' } } }),
        'y/tls.crt': certificate.cert,
        'y/tls.key': certificate.key,
        z: kubeconfigOf({ contexts: { z: { cluster: 'c', user: 'u' } }, current: 'z' }),
      };
      const { seen } = await both(files, { env: { KUBECONFIG: 'missing::empty:x/config:y/config:z:z' } });
      expect(seen).toMatchObject({ user: 'carol', in: 'default' });
    });

    test('gives way to --kubeconfig, and is ~/.kube/config when unset', async () => {
      const files = { '.kube/config': alone('a', 'ann', 'first'), b: alone('b', 'bob', 'second') };
      expect((await both(files, { env: { KUBECONFIG: undefined } })).seen?.user).toBe('ann');
      const flags = ['--kubeconfig=b'];
      expect((await both(files, { env: { KUBECONFIG: '.kube/config' }, flags })).seen?.user).toBe('bob');
    });
  });

  test.each([
    ['UTF-8', (text: string) => Buffer.from(text)],
    ['UTF-16', (text: string) => Buffer.from(text, 'utf16le')],
  ])('a file saved on Windows as %s is read', async (_, encode) => {
    const text = `\ufeff# mine\n---\n${dump(alone('a', 'ann', 'first'))}---\n`.replaceAll('\n', '\r\n');
    expect((await both({ 'kube/config': encode(text) })).seen?.user).toBe('ann');
  });

  test('a tokenFile is read, and wins over a token', async () => {
    const config = oneContext(cluster, { ...user('ann'), tokenFile: 'token' });
    expect((await both({ 'kube/config': config, 'kube/token': `${tokenOf('bob')}\n` })).seen?.user).toBe('bob');
  });

  test("in a pod, the ServiceAccount's files are used, and a rotated token at once", async () => {
    const folder = writeFiles({ 'ca.crt': plane.ca, token: tokenOf('ann'), namespace: 'first' });
    for (const name of ['readFileSync', 'existsSync', 'accessSync'] as const) {
      const real: any = fs[name];
      const moved = (path: any) =>
        typeof path === 'string' ? path.replace(/^\/var\/run\/secrets\/.*\//, `${folder}/`) : path;
      vi.spyOn(fs, name).mockImplementation((path: any, ...rest: any[]) => real(moved(path), ...rest));
    }
    syncBuiltinESMExports();
    onTestFinished(() => (vi.restoreAllMocks(), vi.unstubAllEnvs(), syncBuiltinESMExports()));
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', `${port}`);
    vi.stubEnv('KUBECONFIG', join(folder, 'absent'));
    const whoAmI = async (connection: Connection) => {
      const reply: any = await connection.call('/apis/authentication.k8s.io/v1/selfsubjectreviews', {
        method: 'POST',
        body: {},
      });
      return reply.status.userInfo.username;
    };
    const [asked, found] = [new Connection({ from: 'in-cluster' }), new Connection({ from: 'kubectl' })];
    expect(found).toMatchObject({ context: undefined, namespace: 'first', kubectlFlags: [] });
    expect([await whoAmI(asked), await whoAmI(found)]).toEqual(['ann', 'ann']);
    writeFileSync(join(folder, 'token'), tokenOf('bob'));
    expect(await whoAmI(asked)).toBe('bob');
    expect((await asked.credentials()).headers).toEqual({ authorization: `Bearer ${tokenOf('bob')}` });
  });

  test('impersonation comes from the file, and each flag replaces its own field', async () => {
    const as = {
      as: 'zoë',
      'as-groups': [...MASTERS, 'ops'],
      'as-uid': '7',
      'as-user-extra': { 'a.io/b': ['c', 'd'] },
    };
    const files = { 'kube/config': oneContext(cluster, { ...user('ann'), ...as }) };
    const seen = async (...flags: string[]) => (await both(files, { flags })).seen?.as;
    expect(await seen()).toMatchObject({ username: 'zoë', uid: '7', extra: { 'a.io/b': ['c', 'd'] } });
    expect(await seen('--as=dan')).toMatchObject({ username: 'dan', groups: expect.arrayContaining(['ops']) });
    const replaced = await seen('--as=dan', '--as-uid=8', '--as-group=system:masters', '--as-group=dev');
    expect(replaced).toMatchObject({ uid: '8', groups: expect.not.arrayContaining(['ops']) });
  });

  test('an http:// server is used with no credentials, as behind kubectl proxy', async () => {
    const [own] = await reservePorts(1);
    const flags = [`--kubeconfig=${plane.kubeconfigFor('bob')}`, `--port=${own}`, '--accept-hosts=.*'];
    const proxy = new Daemon(program('kubectl'), ['proxy', ...flags], { env: NO_PROXIES });
    onTestFinished(async () => void (await proxy.stop()));
    await proxy.ready(() => proxy.output.includes('Starting to serve'));
    for (const server of [`http://127.0.0.1:${own}/`, `127.0.0.1:${own}`]) {
      expect((await both({ 'kube/config': oneContext({ server }, user('ann')) })).seen?.user).toBe('bob');
    }
    const { asked, http } = await startProxies(own!);
    const files = { 'kube/config': oneContext({ server: `http://0.0.0.0:${own}` }) };
    const { observed } = await both(files, { env: { HTTP_PROXY: http } }, () => [...new Set(asked.splice(0))]);
    expect(observed).toEqual([`0.0.0.0:${own}`]);
  });

  describe('a proxy', () => {
    // This address reaches our own API server, and yet Go does not take it for loopback.
    const named = (host: string) => ({ ...cluster, server: `https://${host}:${port}`, 'tls-server-name': '127.0.0.1' });

    async function askedOfProxy(fields: (proxies: any) => object, env: (proxies: any) => NodeJS.ProcessEnv) {
      const proxies = await startProxies(port);
      const files = { 'kube/config': oneContext(fields(proxies), user('ann')) };
      const { seen, observed } = await both(files, { env: env(proxies) }, () => [...new Set(proxies.asked.splice(0))]);
      expect(seen?.user).toBe('ann');
      return observed!;
    }

    test.each([
      ['0.0.0.0', '', true],
      ['0.0.0.0', '10.0.0.0/8,0.0.0.0:1', true],
      ['0.0.0.0', 'example.test, 0.0.0.0/8', false],
      ['0.0.0.0', '0.0.0.0:PORT', false],
      ['0.0.0.0', '*', false],
      ['127.0.0.1', '', false],
    ])('from HTTPS_PROXY, for %s with NO_PROXY=%s, is used: %s', async (host, exceptions, isUsed) => {
      const env = ({ http }) => ({ HTTPS_PROXY: http, no_proxy: exceptions.replace('PORT', `${port}`) });
      expect(await askedOfProxy(() => named(host), env)).toEqual(isUsed ? [`${host}:${port}`] : []);
    });

    test('gets its password, and proxy-url wins over the environment', async () => {
      const fields = ({ http }) => ({ ...cluster, 'proxy-url': `http://me:p%40ss@${http}` });
      const asked = await askedOfProxy(fields, ({ socks }) => ({ HTTPS_PROXY: `socks5://${socks}`, NO_PROXY: '*' }));
      expect(asked).toEqual([`127.0.0.1:${port} Basic ${btoa('me:p@ss')}`]);
    });

    test('that speaks SOCKS5 is given the name to resolve', async () => {
      const fields = ({ socks }) => ({ ...named('localhost'), 'proxy-url': `socks5://${socks}` });
      expect(await askedOfProxy(fields, () => ({}))).toEqual([`localhost:${port}`]);
    });
  });

  describe('a credential plugin', () => {
    const plugin = (status: object, more: object = {}) => ({
      exec: {
        apiVersion: V1,
        command: './bin/login',
        args: ['friend'],
        env: [{ name: 'STATUS', value: JSON.stringify(status) }],
        interactiveMode: 'IfAvailable',
        ...more,
      },
    });
    const filesWith = (fields: object, server: object = cluster, script = PLUGIN) => ({
      'kube/config': oneContext(server, fields),
      'kube/bin/login': script,
      'kube/ca.crt': plane.ca,
    });

    function runsIn(folder: string): any[] {
      const file = join(folder, 'runs');
      const lines = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
      rmSync(file, { force: true });
      return lines.map((line) => JSON.parse(line));
    }

    test('is found beside the kubeconfig, is told of the cluster, shows its stderr and runs once', async () => {
      const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
      const server = { server: plane.url, 'certificate-authority': 'ca.crt', extensions };
      expect(
        await both(filesWith(plugin(user('bob'), { provideClusterInfo: true }), server), {}, runsIn),
      ).toMatchObject({
        seen: { user: 'bob' },
        observed: [{ spec: { interactive: false, cluster: { config: { audience: 'a' } } } }],
        stderr: 'Open the login page, friend\n',
      });
    });

    test('may give a certificate, and is not run beside a written token', async () => {
      const status = { clientCertificateData: certificate.cert, clientKeyData: certificate.key };
      expect((await both(filesWith(plugin(status)), {}, runsIn)).seen?.user).toBe('carol');
      const beside = await both(filesWith({ ...plugin(status), ...user('ann') }), {}, runsIn);
      expect(beside).toMatchObject({ seen: { user: 'ann' }, observed: [] });
    });

    test.skipIf(!findProgram('script'))('can prompt on a terminal, for longer than the request timeout', async () => {
      const script = PLUGIN.replace('echo', 'read -r answer; [ "$answer" = secret ] || exit 1; sleep "$WAIT"; echo');
      const folder = writeFiles(filesWith(plugin(user('bob'), { interactiveMode: 'Always' }), cluster, script));
      const env = { ...NO_PROXIES, KUBECONFIG: `${folder}/kube/config`, RUNS: `${folder}/runs` };
      const onTerminal = async (words: string[], WAIT: string) => {
        const args = ['-qec', words.join(' '), '/dev/null'];
        const { status } = await run('script', args, { input: 'secret\n', env: { ...env, WAIT } });
        return { status, runs: runsIn(folder) };
      };
      const kubectl = await onTerminal(COMMANDS.kubectl(), '0');
      expect(kubectl).toMatchObject({ status: 0, runs: [{ spec: { interactive: true } }] });
      expect(await onTerminal([...COMMANDS['ephemeral-guard'](), '--request-timeout=4s'], '5')).toEqual(kubectl);
    });

    test.each([
      [
        { command: './absent', installHint: 'Get it\nfrom IT.' },
        '"./absent" failed: it was not found. Get it from IT.',
      ],
      [{ command: 'false' }, '"false" failed: it ended with status 1'],
      [
        { command: 'echo', args: ['s3cret'] },
        `"echo" failed: it did not print an ExecCredential of apiVersion "${V1}"`,
      ],
      [{ interactiveMode: 'Always' }, '"./bin/login" failed: it needs a terminal on standard input'],
    ])('that fails, as with %j, is one error', async (fields, message) => {
      const stderr = `error: the kubeconfig's credential plugin ${message}\n`;
      expect(await both(filesWith(plugin(user('bob'), fields)))).toMatchObject({ status: 2, stderr });
    });

    test('runs again when its token has expired or is refused', async () => {
      const runsOfThreeCalls = async (status: object) => {
        const folder = writeFiles({});
        const env = [...plugin(status).exec.env, { name: 'RUNS', value: `${folder}/runs` }];
        const quiet = PLUGIN.replace('>&2', '>/dev/null');
        const path = `${writeFiles(filesWith(plugin(status, { env }), cluster, quiet))}/kube/config`;
        const connection = new Connection({ from: 'file', path });
        for (let calls = 0; calls < 3; calls++) await connection.call('/apis').catch(() => {});
        return runsIn(folder).length;
      };
      expect(await runsOfThreeCalls({ ...user('bob'), expirationTimestamp: '2999-01-01T00:00:00Z' })).toBe(1);
      expect(await runsOfThreeCalls({ ...user('bob'), expirationTimestamp: '2020-01-01T00:00:00Z' })).toBe(3);
      expect(await runsOfThreeCalls({ token: 'refused' })).toBe(3);
    });

    test('serves a watch too, through the same proxy and with the same impersonation', async () => {
      const { asked, http } = await startProxies(port);
      const env = [...plugin(user('bob')).exec.env, { name: 'RUNS', value: '/dev/null' }];
      const fields = { ...plugin(user('bob'), { env }), as: 'dan', 'as-groups': MASTERS };
      // Nothing listens on this port, so only the proxy leads to the API server.
      const server = {
        ...cluster,
        server: `https://127.0.0.1:${await reservePorts(1)}`,
        'proxy-url': `http://${http}`,
      };
      const path = `${writeFiles(filesWith(fields, server, PLUGIN.replace('>&2', '>/dev/null')))}/kube/config`;
      const stop = new AbortController();
      onTestFinished(() => stop.abort());
      const store = { put() {}, remove() {}, rebuild: () => ({ add() {}, commit() {} }) };
      const options = { resource: 'limitranges', path: '/api/v1/limitranges', store, onContact() {} };
      void new Cache(new Connection({ from: 'file', path }), options).run(stop.signal);
      const isOurWatch = ({ verb, userAgent }: any) => verb === 'watch' && userAgent === 'ephemeral-guard';
      expect(await eventually(() => logged().find(isOurWatch) ?? false)).toMatchObject({
        user: { username: 'bob' },
        impersonatedUser: { username: 'dan' },
        responseStatus: { code: 200 },
      });
      expect(asked).not.toEqual([]);
    });
  });

  test.each<[string, (config: any) => unknown, string[], string]>([
    ['an unknown context', () => {}, ['--context=tset'], 'has no context "tset"; its contexts are: "test"'],
    ['a name defined twice', ({ users }) => users.push(users[0]), [], 'has two users named "test"; remove one'],
    ['a group with no user', () => {}, ['--as-group=ops'], 'name a user too: --as NAME'],
    ['a missing --kubeconfig', () => {}, ['--kubeconfig=absent'], 'cannot read the kubeconfig absent: ENOENT'],
    ['a missing tokenFile', ({ users }) => (users[0].user = { tokenFile: 'gone' }), [], 'kube/gone'],
  ])('%s fails in both, and we say why', async (_, change, flags, message) => {
    const config = oneContext(cluster, user('ann'));
    change(config);
    const { status, stderr } = await both({ 'kube/config': config }, { flags });
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) });
    expect(stderr).toMatch(/^error: .*\n$/);
  });
});
