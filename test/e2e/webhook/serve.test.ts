import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { writeCertificates } from '../../../scripts/local-certificates.js';
import { send } from '../../support/http.js';
import { BAD_SPEC, container, deployment, GOOD_SPEC, limits, pod, requests, review } from '../../support/objects.js';
import { cli, eventually, scratchFolder } from '../../support/processes.js';
import { Webhook } from '../../support/webhook/webhook.js';

const POLICY = {
  mode: 'enforce',
  rules: { 'job-ttl': 'error' },
  defaults: { enabled: true },
  customWorkloads: [{ group: 'example.com', kind: 'Fleet', resource: 'fleets', templates: ['spec.template'] }],
};

describe('a running server', () => {
  let webhook: Webhook;
  const responseTo = async (route, body) => (await webhook.post(route, body)).body.response;

  beforeAll(async () => {
    webhook = await Webhook.start({ policy: POLICY, flags: ['--namespace=ours'] });
  });
  afterAll(() => webhook.stop());

  it('logs nothing for a pod that passes', async () => {
    const before = webhook.logs.length;
    const sent = review(pod('p', GOOD_SPEC));
    for (const route of ['validate', 'mutate']) {
      expect(await responseTo(route, sent)).toEqual({ uid: sent.request.uid, allowed: true });
    }
    await webhook.post('validate', review(pod('marker', BAD_SPEC)));
    await eventually(() => expect(webhook.logs.slice(before)).toMatchObject([{ owner: 'Pod/marker' }]));
  });

  it('logs one line for an owner, with no env and no escape code', async () => {
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web\n\u009b', controller: true }];
    const spec = { containers: [container('app', { env: [{ name: 'TOKEN', value: 'hunter2' }] })] };
    for (let index = 0; index < 5; index++)
      await webhook.post('validate', review(pod(`p${index}`, spec, { ownerReferences })));
    await webhook.post('validate', '{"TOKEN": hunter2}');
    await eventually(() => webhook.logs.some(({ status }) => status === 400));
    expect(webhook.logs.filter(({ owner }) => owner?.startsWith('ReplicaSet'))).toMatchObject([
      { msg: 'denied', namespace: 'team', owner: 'ReplicaSet/web\\n\\u009b', rules: ['ephemeral-storage-request'] },
    ]);
    expect(webhook.daemon.output).not.toContain('hunter2');
  });

  it.each([
    ['an UPDATE', { operation: 'UPDATE' }],
    ['a DELETE', { operation: 'DELETE', object: null }],
    ['a subresource', { subResource: 'ephemeralcontainers' }],
    ['an excluded namespace', { namespace: 'kube-system' }],
    ['its own namespace', { namespace: 'ours' }],
    ['a kind that it does not know', { kind: { group: 'example.com', version: 'v1', kind: 'Pod' } }],
  ])('lets %s pass unchanged', async (_, change) => {
    const sent = review(pod('p', BAD_SPEC), change);
    for (const route of ['validate', 'mutate']) {
      expect(await responseTo(route, sent)).toEqual({ uid: sent.request.uid, allowed: true });
    }
  });

  it.each([
    { containers: null },
    { containers: [null] },
    { containers: [container('a'), container('b', requests('-1Gi'))] },
    { containers: [container('a', limits('1e999999999', 'memory'))] },
    { containers: [container('a', limits('1Gi', 'ephemeralStorage'))] },
    { containers: [container('a')], volumes: [{ name: 'v', emptyDir: { sizeLimit: '-1' } }] },
  ])('passes %j unpatched', async (spec) => {
    const sent = review(pod('p', spec));
    expect(await responseTo('mutate', sent)).toEqual({ uid: sent.request.uid, allowed: true });
  });

  it("warns of a custom workload's findings, and of a size that cannot be read", async () => {
    const fleet = (spec) => review({ ...deployment('f', spec), apiVersion: 'example.com/v1', kind: 'Fleet' });
    expect((await responseTo('validate', fleet(BAD_SPEC))).warnings).toEqual([
      expect.stringMatching(/^\[memory-emptydir-size-limit\] pods will be denied/),
    ]);
    expect((await responseTo('validate', fleet({ containers: [container('a', limits('1GB'))] }))).warnings[0]).toBe(
      '[ephemeral-guard] "1GB" is not a quantity; write 1G (spec.template.spec.containers[0].resources.limits.ephemeral-storage)',
    );
  });

  it.each([
    ['{"a":', {}, 400, 'the body is not valid JSON'],
    ['', {}, 400, 'the body is empty'],
    ['[]', {}, 400, 'the body must be an object with kind AdmissionReview'],
    [{ apiVersion: 'admission.k8s.io/v1beta1', kind: 'AdmissionReview' }, {}, 400, 'apiVersion admission.k8s.io/v1'],
    [{ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' }, {}, 400, 'has no "request" object'],
    [review(pod('p', GOOD_SPEC), { uid: 7 }), {}, 400, 'request.uid must be text'],
    [review(pod('p', GOOD_SPEC), { object: null }), {}, 400, 'request.object must be an object for a CREATE'],
    [review(pod('p', GOOD_SPEC)), { 'content-type': 'text/plain' }, 415, 'the Content-Type must be application/json'],
  ])('refuses bad input %# clearly', async (body, headers, status, text) => {
    for (const route of ['validate', 'mutate'] as const) {
      expect(await webhook.post(route, body, headers)).toMatchObject({ status, text: expect.stringContaining(text) });
    }
  });

  it("does not say that a Job's pods will be denied for its own lack of a TTL", async () => {
    const sent = review({ ...deployment('j', GOOD_SPEC), apiVersion: 'batch/v1', kind: 'Job' });
    expect((await responseTo('validate', sent)).warnings).toEqual([
      expect.stringMatching(/^\[job-ttl\] the Job has no TTL/),
    ]);
  });

  it('keeps a connection open for longer than the API server does', async () => {
    expect((await webhook.post('validate', review(pod('p', GOOD_SPEC)))).headers['keep-alive']).toBe('timeout=120');
  });

  it('is not held up by a forged LimitRanger annotation with many resources and a long name', async () => {
    const resources = Array.from({ length: 10_000 }, (_, index) => index.toString(36)).join(', ');
    const annotations = { 'kubernetes.io/limit-ranger': `${resources} request for container ${'c'.repeat(60_000)}` };
    expect((await responseTo('validate', review(pod('p', BAD_SPEC, { annotations })))).allowed).toBe(false);
  });

  it('shows a first denial in its metrics, unless it was a dry run', async () => {
    const series = (name: string) => webhook.metric(`ephemeral_guard_${name}{namespace="first",kind="pod"}`);
    await webhook.post('validate', review(pod('p', BAD_SPEC), { namespace: 'first', dryRun: true }));
    expect(await series('last_denial_timestamp_seconds')).toBe(0);
    const before = Date.now() / 1000;
    await webhook.post('validate', review(pod('p', BAD_SPEC), { namespace: 'first' }));
    expect(await series('last_denial_timestamp_seconds')).toBeGreaterThanOrEqual(before);
    expect(await series('denials_total')).toBe(1);
    expect((await send(`${webhook.statusUrl}/metrics`)).text).toContain('kind="namespace",decision="denied"} 0\n');
  });

  it('names at most a hundred namespaces in its metrics', async () => {
    for (let index = 0; index < 120; index++)
      await webhook.post('validate', review(pod('p', BAD_SPEC), { namespace: `n${index}` }));
    const labels = new Set((await send(`${webhook.statusUrl}/metrics`)).text.match(/namespace="[^"]*"/g));
    expect(labels.size).toBe(101);
    expect(labels).toContain('namespace="_other"');
  });

  it('keeps the last good policy when the file turns bad', async () => {
    webhook.writePolicy('mode: off\n');
    await eventually(
      async () => (await webhook.metric('ephemeral_guard_policy_reloads_total{result="failure"}')) === 1,
    );
    expect(await webhook.metric('ephemeral_guard_policy_last_reload_successful')).toBe(0);
    expect((await responseTo('validate', review(pod('p', BAD_SPEC)))).allowed).toBe(false);
    await webhook.changePolicy({
      ...POLICY,
      exemptions: [{ reason: 'r', namespaces: ['team'], expires: '2100-01-01' }],
    });
    expect((await responseTo('validate', review(pod('p', BAD_SPEC)))).allowed).toBe(true);
    expect(await webhook.metric('ephemeral_guard_exemption_expiry_timestamp_seconds')).toBe(
      Date.UTC(2100, 0, 2) / 1000,
    );
    await webhook.changePolicy(POLICY);
  });
});

describe('start-up', () => {
  const folder = scratchFolder();
  const serve = (flags: string[], env = {}) =>
    cli(['serve', '--port=0', '--metrics-port=0', ...flags], { env, cwd: folder });
  const TLS = ['--tls-cert=tls.crt', '--tls-key=tls.key'];

  beforeAll(async () => {
    await writeCertificates(folder);
    writeFileSync(join(folder, 'bad.yaml'), 'mode: enforce\nrules:\n  log-bugdet: error\n');
  });

  it.each([
    [[...TLS, '--policy=bad.yaml'], {}, /bad\.yaml:3:3.*log-bugdet.*log-budget/s],
    [[], {}, /--tls-cert and --tls-key/],
    [['--tls-cert=none.crt', '--tls-key=tls.key'], {}, /cannot read the certificate.*none\.crt/],
    [
      ['--tls-cert=ca.crt', '--tls-key=tls.key'],
      {},
      /the key in tls\.key does not belong to the certificate in ca\.crt/,
    ],
    [[...TLS, '--kubeconfig=none'], {}, /cannot read the kubeconfig none/],
    [TLS, { EPHEMERAL_GUARD_IN_CLUSTER: 'maybe' }, /EPHEMERAL_GUARD_IN_CLUSTER is "maybe"; write true or false/],
    [TLS, { EPHEMERAL_GUARD_SHUTDOWN_DELAY: '5' }, /such as 30s/],
  ])('stops on %j %j with the cause', async (flags, env, cause) => {
    const { status, stderr } = await serve(flags, env);
    expect(status).toBe(2);
    expect(stderr).toMatch(cause);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it('takes a switch that is set to false, and ends cleanly on SIGTERM', async () => {
    const webhook = await Webhook.start({
      env: { EPHEMERAL_GUARD_IN_CLUSTER: 'false', EPHEMERAL_GUARD_SHUTDOWN_DELAY: '0' },
    });
    const { stderr } = await serve([...TLS, `--port=${new URL(webhook.url).port}`]);
    expect(stderr).toMatch(/cannot listen on 127\.0\.0\.1:\d+ .*change --host or --port/);
    expect(await webhook.daemon.stop('SIGTERM')).toBe(0);
  });
});
