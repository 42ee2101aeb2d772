// @peculiar/x509 throws on import unless this comes first.
import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import type { KeyPair } from './source.js';

interface Validity {
  readonly now: number;
  readonly lifetimeMs: number;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
// So that an API server whose clock is behind ours accepts a new certificate.
const BACKDATE_MS = 5 * 60_000;

const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

function datesOf({ now, lifetimeMs }: Validity): { notBefore: Date; notAfter: Date } {
  // `now` comes from one API server. If that one's clock is ahead, the others must still accept the certificate.
  return { notBefore: new Date(Math.min(now, Date.now()) - BACKDATE_MS), notAfter: new Date(now + lifetimeMs) };
}

function toPair(certificate: x509.X509Certificate, privateKey: webcrypto.CryptoKey): KeyPair {
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem').trimEnd()}\n`, key };
}

/** A new CA. Its name holds the time, so that an old and a new one can stand in one bundle. */
export async function issueAuthority(validity: Validity): Promise<KeyPair> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=ephemeral-guard-ca@${validity.now}`,
    ...datesOf(validity),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPair(certificate, keys.privateKey);
}

/** A certificate for DNS names and IP addresses, signed by one of our own authorities. */
export async function issueCertificate(
  authority: KeyPair,
  names: readonly string[],
  validity: Validity,
  usage: 'serverAuth' | 'clientAuth' = 'serverAuth',
): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    subject: 'CN=ephemeral-guard',
    issuer: issuer.subjectName,
    ...datesOf(validity),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[usage]]),
      new x509.SubjectAlternativeNameExtension(
        names.map((value) => ({ type: isIP(value) === 0 ? 'dns' : 'ip', value })),
      ),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toPair(certificate, keys.privateKey);
}
