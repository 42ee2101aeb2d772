import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { issueAuthority, issueCertificate } from '../../../src/certificates/issue.js';
import type { KeyPair } from '../../../src/certificates/source.js';
import { send } from '../../support/http.js';
import { GOOD_SPEC, pod, review } from '../../support/objects.js';
import { cli, eventually } from '../../support/processes.js';
import { MountedVolume } from '../../support/webhook/mounted-volume.js';
import { Webhook } from '../../support/webhook/webhook.js';

/** A CA, with a certificate for the server and one for a caller. */
async function newTrust(days: number) {
  const validity = { now: Date.now(), lifetimeMs: days * 86_400_000 };
  const authority = await issueAuthority(validity);
  const server = await issueCertificate(authority, ['127.0.0.1'], validity);
  const client = await issueCertificate(authority, ['caller'], validity, 'clientAuth');
  const files = { 'tls.crt': server.cert, 'tls.key': server.key, 'ca.crt': authority.cert };
  return { ca: authority.cert, client, files, expiry: Math.floor((validity.now + validity.lifetimeMs) / 1000) };
}

describe('certificates from mounted files', () => {
  let old: Awaited<ReturnType<typeof newTrust>>;
  let next: typeof old;
  let volume: MountedVolume;
  let webhook: Webhook;

  beforeAll(async () => {
    [old, next] = [await newTrust(1), await newTrust(2)];
    volume = new MountedVolume(old.files);
    const files = { 'tls-cert': 'tls.crt', 'tls-key': 'tls.key', 'client-ca': 'ca.crt' };
    webhook = await Webhook.start({
      flags: Object.entries(files).map(([flag, name]) => `--${flag}=${volume.file(name)}`),
    });
  });

  afterAll(() => webhook?.stop());

  /** Over a new connection. */
  const call = async (ca: string, client?: KeyPair) =>
    (await send(`${webhook.url}/validate`, { ca, ...client, agent: false }, review(pod('a', GOOD_SPEC)))).status;
  const REFUSED = /certificate required|unknown ca|socket hang up|ECONNRESET|EPIPE/;

  test('--client-ca admits only callers with a certificate from it', async () => {
    expect(await call(old.ca, old.client)).toBe(200);
    await expect(call(old.ca)).rejects.toThrow(REFUSED);
    await expect(call(old.ca, next.client)).rejects.toThrow(REFUSED);
  });

  test('files that are bad leave the last good ones in use', async () => {
    volume.update({ ...old.files, 'tls.key': next.files['tls.key'], 'ca.crt': 'junk' });
    await eventually(() => {
      expect(webhook.daemon.output).toContain('does not belong to the certificate');
      expect(webhook.daemon.output).toContain('ca.crt holds no certificate');
    });
    expect(await call(old.ca, old.client)).toBe(200);
    await expect(call(old.ca)).rejects.toThrow(REFUSED);
  });

  test("a kubelet's swap brings in the new certificate and client CA with no restart", async () => {
    volume.update(next.files);
    expect(await eventually(() => call(next.ca, next.client))).toBe(200);
    await expect(call(next.ca, old.client)).rejects.toThrow(REFUSED);
    await expect(call(next.ca)).rejects.toThrow(REFUSED);
    expect(await webhook.metric('ephemeral_guard_certificate_expiry_timestamp_seconds')).toBe(next.expiry);
  });
});

test.each([
  [[], '--certificate-secret needs --in-cluster or --kubeconfig'],
  [['--tls-cert=a'], 'give --certificate-secret, or --tls-cert and --tls-key, not both'],
  [['--certificate-secret=a/b'], '--certificate-secret is "a/b", which is not a valid Kubernetes name'],
  [['--ca-overlap=0'], '--ca-overlap must be at least 1s'],
  [['--certificate-lifetime=59m'], 'must each be at least six times --ca-overlap (600s)'],
  [['--ca-lifetime=999999999d'], 'must be at most 36500d'],
])('serve --certificate-secret refuses %j', async (flags, message) => {
  const { status, stderr } = await cli(['serve', '--certificate-secret=certificates', ...flags]);
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});
