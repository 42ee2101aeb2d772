import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import {
  helmUpgradeOk,
  localChart,
  localReleasedChart,
  RELEASED_INSTALL,
  routedTo,
} from '../../support/chart/chart-install.js';
import { helmTemplate, NAMESPACE } from '../../support/chart/chart.js';
import { ControlPlane } from '../../support/cluster/control-plane.js';
import { barePod, createPod, faultsDuring, podRound, TRAFFIC_NAMESPACES } from '../../support/cluster/pod-traffic.js';
import { TcpProxy } from '../../support/cluster/tcp-proxy.js';
import { container, requests } from '../../support/objects.js';
import { eventually } from '../../support/processes.js';
import { CONTROL_PLANE, lacks } from '../../support/programs.js';
import { caBundlesOf, Replica, secretOf, WEBHOOK_CONFIGURATIONS } from '../../support/webhook/replica.js';

/** It passes every error rule, so FailUndeclared lets it fail open. Its warning shows that it was validated. */
const DECLARED = barePod({ containers: [container('app', requests('100Mi'))], tolerations: [{ operator: 'Exists' }] });

describe.skipIf(lacks(...CONTROL_PLANE, 'helm'))('an upgrade from 0.1.0', () => {
  let plane: ControlPlane;
  let service: TcpProxy;
  let replica: Replica;

  beforeAll(async () => {
    [plane, service] = await Promise.all([ControlPlane.start(), TcpProxy.start()]);
    for (const [name, labels] of Object.entries({ [NAMESPACE]: {}, ...TRAFFIC_NAMESPACES })) {
      await plane.createNamespace(name, labels);
    }
  });

  afterEach(async () => {
    await replica?.daemon.stop();
    const kinds = 'validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles,clusterrolebindings';
    const namespaced = 'secrets,configmaps,services,serviceaccounts,deployments,roles,rolebindings,pdb,quota';
    await plane.kubectlOk([
      'delete',
      `${kinds},crds,validatingadmissionpolicies,validatingadmissionpolicybindings`,
      '--selector=app.kubernetes.io/name',
    ]);
    await plane.kubectlOk(['delete', namespaced, '--all', '-n', NAMESPACE]);
  });

  afterAll(() => Promise.all([plane?.stop(), service?.stop()]));

  async function round(): Promise<string[]> {
    const [faults, { status, text, warnings }] = await Promise.all([
      podRound(plane),
      createPod(plane, 'denied', DECLARED),
    ]);
    if (status !== 201) return [...faults, text];
    return warnings.join().includes('tolerates-disk-pressure')
      ? faults
      : [...faults, 'a declared pod was not validated'];
  }

  /** As the Deployment would: the new replica is Ready before the old one gets its signal. */
  async function rollOut() {
    const old = replica;
    replica = await Replica.start(plane, { flags: ['--shutdown-delay=2s'] });
    service.backends = [replica.port];
    expect(await old.daemon.stop('SIGTERM')).toBe(0);
  }

  async function expectSmoothUpgrade(upgrade: () => Promise<unknown>) {
    replica = await Replica.start(plane, { flags: ['--shutdown-delay=2s'] });
    service.backends = [replica.port];
    await eventually(async () => expect(await round()).toEqual([]));
    const secret = await secretOf(plane);

    const faults = await faultsDuring(round, async () => {
      await upgrade();
      await rollOut();
    });
    expect(faults).toEqual([]);
    expect(await secretOf(plane)).toEqual(secret);
    expect(await caBundlesOf(plane)).toEqual([secret['ca.crt']]);

    await replica.daemon.stop();
    expect((await createPod(plane, 'denied', DECLARED)).status).toBe(201);
    expect((await createPod(plane, 'denied')).status).toBe(500);
  }

  test.each([[[]], [['--server-side']]])('by kubectl apply %j fails no pod and lets none through', async (flags) => {
    const apply = (manifest: string) => plane.kubectlOk(['apply', ...flags, '-f', '-'], routedTo(service, manifest));
    await apply(readFileSync(RELEASED_INSTALL, 'utf8'));
    await expectSmoothUpgrade(async () => apply(await helmTemplate()));
  });

  test('by helm upgrade fails no pod and lets none through', async () => {
    await helmUpgradeOk(plane, localReleasedChart(service));
    const upgrade = () => helmUpgradeOk(plane, localChart(service), {}, ['--reset-then-reuse-values']);
    const mutatePath = async () =>
      (await plane.apiOk('GET', WEBHOOK_CONFIGURATIONS[1])).webhooks[0].clientConfig.service.path;
    await expectSmoothUpgrade(async () => {
      // The replicas of 0.1.0 know no other path.
      expect(await upgrade()).toContain('run this upgrade again');
      expect(await mutatePath()).toBe('/mutate');
      await plane.kubectlOk([
        'get',
        'crd/diskincidents.usage.ephemeral-guard',
        'clusterrole/ephemeral-guard-incident-view',
      ]);
      await rollOut();
      expect(await upgrade()).not.toContain('run this upgrade again');
      expect(await mutatePath()).toMatch(/^\/mutate\/\w{32}$/);
    });
  });
});
