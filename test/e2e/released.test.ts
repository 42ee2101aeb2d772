import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../support/cluster/cluster.js';
import type { ControlPlane } from '../support/cluster/control-plane.js';
import { send } from '../support/http.js';
import { podStats, summaryOf } from '../support/monitor/pod-stats.js';
import { BAD_SPEC, container, deployment, DISK, limits, pod, review } from '../support/objects.js';
import { reservePorts } from '../support/ports.js';
import { CLI, cli, Daemon } from '../support/processes.js';
import { CONTROL_PLANE, lacks } from '../support/programs.js';
import { expectKept, keyPaths, releasedFile } from '../support/released.js';
import { Webhook } from '../support/webhook/webhook.js';

describe.skipIf(lacks(...CONTROL_PLANE))('what is released, on a real API server', () => {
  const cluster = new Cluster({ install: [] });
  let plane: ControlPlane;
  const policy = { exemptions: [{ reason: 'old', namespaces: ['team'], rules: ['job-ttl'], expires: '2020-01-01' }] };

  beforeAll(async () => {
    ({ plane } = await cluster.start());
    await plane.createNamespace('team', { 'ephemeral-guard/mode': 'enforce' });
    await plane.createNamespace('defaulted', { 'ephemeral-guard/defaults': 'enabled' });
  });
  afterAll(() => cluster.stop());

  test('JSON keys and exit statuses of the cluster commands', async () => {
    const create = (resource: string, object: object) =>
      plane.apiOk('POST', `/api/v1/namespaces/team/${resource}`, object);
    const spec = {
      ...BAD_SPEC,
      nodeName: 'worker',
      containers: [...BAD_SPEC.containers, container('b', limits('1Gi'))],
    };
    const owner = await plane.apiOk('POST', '/apis/apps/v1/namespaces/team/deployments', deployment('web', spec));
    const reference = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      name: 'web',
      uid: owner.metadata.uid,
      controller: true,
    };
    const metadata = { labels: { app: 'web' }, ownerReferences: [reference] };
    const { uid } = (await create('pods', pod('running', spec, metadata))).metadata;
    await create('pods', pod('evicted', spec, metadata));
    const message = 'Container b exceeded its local ephemeral storage limit "1Gi". ';
    const status = { phase: 'Failed', reason: 'Evicted', message };
    await plane.apiOk('PATCH', '/api/v1/namespaces/team/pods/evicted/status', { status });
    await create('resourcequotas', { metadata: { name: 'disk' }, spec: { hard: { [`requests.${DISK}`]: '1Ti' } } });
    const summary = summaryOf([podStats(uid, { app: 300, b: 10 }, { shm: 1 })]);
    await cluster.addNode('worker', { replies: (path) => (path === 'configz' ? 404 : summary) });
    writeFileSync(plane.file('policy.json'), JSON.stringify(policy));

    const lines: string[] = [];
    for (const line of ['audit -n team', 'nodes worker', 'recommend -n team', 'explain deploy/web -n team']) {
      const flags = line.startsWith('audit') ? [`--policy=${plane.file('policy.json')}`] : [];
      const result = await cli([
        ...line.split(' '),
        ...flags,
        '-o',
        'json',
        `--kubeconfig=${cluster.kubeconfigFor('admin')}`,
      ]);
      lines.push(
        `${line}: exit ${result.status}`,
        ...keyPaths(JSON.parse(result.stdout)).map((key) => `${line}: ${key}`),
      );
    }
    expectKept('cluster-commands', lines);
  });

  test('routes, replies and metrics', async () => {
    const webhook = await Webhook.start({ kubeconfig: plane.kubeconfig, policy });
    const denial = await webhook.post('validate', review(pod('p', BAD_SPEC)));
    const patch = await webhook.post('mutate', review(pod('p', BAD_SPEC), { namespace: 'defaulted' }));
    const bad = await webhook.post('validate', {});
    const routes = await Promise.all(
      ['healthz', 'readyz', 'metrics'].map((path) => send(`${webhook.statusUrl}/${path}`)),
    );
    await webhook.stop();
    expectKept('webhook', [
      `statuses ${[denial, patch, bad, ...routes].map(({ status }) => status)}`,
      ...keyPaths({ denial: denial.body, patch: patch.body }),
      Buffer.from(patch.body.response.patch, 'base64').toString(),
      ...routes[2].text.match(/^(?:# TYPE ephemeral_guard_.*|ephemeral_guard_\S+)/gm)!,
    ]);
  });

  test('the stored certificate Secret is served as it is', async () => {
    const [file, path] = [releasedFile('9e1183a/certificates.json'), '/api/v1/namespaces/ephemeral-guard/secrets'];
    const name = 'ephemeral-guard-certificates';
    const isRecording = process.env.RECORD_RELEASE !== undefined && !existsSync(file);
    const stored = isRecording ? { metadata: { name } } : JSON.parse(readFileSync(file, 'utf8'));
    await plane.createNamespace('ephemeral-guard');
    await plane.apiOk('POST', path, stored);
    const [port, metricsPort] = await reservePorts(2);
    const lifetime = isRecording ? ['--certificate-lifetime=36500d', '--ca-lifetime=36500d'] : [];
    const replica = new Daemon(process.execPath, [
      ...[CLI, 'serve', `--port=${port}`, `--metrics-port=${metricsPort}`, `--kubeconfig=${plane.kubeconfig}`],
      ...['--namespace=ephemeral-guard', `--certificate-secret=${name}`, ...lifetime],
    ]);
    await replica.ready(async () => (await send(`http://127.0.0.1:${metricsPort}/readyz`)).status === 200);
    const { data, type } = await plane.apiOk('GET', `${path}/${name}`);
    if (isRecording) writeFileSync(file, `${JSON.stringify({ metadata: { name }, type, data }, null, 2)}\n`);
    const tls = { ca: atob(data['ca.crt']), servername: 'ephemeral-guard.ephemeral-guard.svc' };
    const reply = await send(
      `https://127.0.0.1:${port}/validate`,
      { method: 'POST', ...tls },
      review(pod('p', BAD_SPEC)),
    );
    await replica.stop();
    expect(data).toEqual(JSON.parse(readFileSync(file, 'utf8')).data);
    expect(reply.body.response.allowed).toBe(false);
  });
});
