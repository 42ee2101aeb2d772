import { sign, verify, type KeyObject, type X509Certificate } from 'node:crypto';

const SAMPLE = Buffer.from('ephemeral-guard');

/** By a trial signature: checkPrivateKey compares only the public halves, and so passes a key that is corrupt. */
export function keyFits(certificate: X509Certificate, key: KeyObject): boolean {
  try {
    return certificate.checkPrivateKey(key) && verify(null, SAMPLE, certificate.publicKey, sign(null, SAMPLE, key));
  } catch {
    return false;
  }
}
