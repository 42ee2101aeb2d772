import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issueAuthority, issueCertificate } from '../src/certificates/issue.js';

/** A CA and a certificate for localhost, as `ca.crt`, `tls.crt` and `tls.key` in `folder`. */
export async function writeCertificates(folder: string, lifetimeMs = 86_400_000) {
  const validity = { now: Date.now(), lifetimeMs };
  const authority = await issueAuthority(validity);
  const { cert, key } = await issueCertificate(authority, ['localhost', '127.0.0.1', '::1'], validity);
  const files = { caFile: join(folder, 'ca.crt'), certFile: join(folder, 'tls.crt'), keyFile: join(folder, 'tls.key') };
  writeFileSync(files.caFile, authority.cert);
  writeFileSync(files.certFile, cert);
  writeFileSync(files.keyFile, key, { mode: 0o600 });
  return { ...files, ca: authority.cert, cert, key };
}
