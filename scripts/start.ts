// `npm start`: the webhook on this machine, with no cluster. Further arguments go to `serve`.
import { spawn } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { readKeyPair } from '../src/certificates/files.js';
import { writeCertificates } from './local-certificates.js';

const DAY_MS = 86_400_000;

async function hasUsableCertificates(): Promise<boolean> {
  try {
    const certificate = new X509Certificate((await readKeyPair('certs/tls.crt', 'certs/tls.key')).cert);
    const authority = new X509Certificate(readFileSync('certs/ca.crt'));
    return certificate.verify(authority.publicKey) && Date.parse(certificate.validTo) > Date.now() + DAY_MS;
  } catch {
    return false;
  }
}

function printUsage(port: number) {
  const curl = `curl --cacert certs/ca.crt -H 'Content-Type: application/json' -d @examples/review.json https://localhost:${port}`;
  console.log(
    `\nThe webhook is up, enforcing examples/policy.yaml. From this folder, in another terminal, see a denial:\n`,
  );
  console.log(
    `  ${curl}/validate\n\nThe same with /mutate gives the patch that fixes the pod. Ctrl-C stops the server.\n`,
  );
}

if (!(await hasUsableCertificates())) {
  await writeCertificates('certs', 365 * DAY_MS);
  console.error('Made a development CA and certificate in certs/.');
}

// As variables, so that the user's own variables and flags win.
const settings = {
  EPHEMERAL_GUARD_TLS_CERT: 'certs/tls.crt',
  EPHEMERAL_GUARD_TLS_KEY: 'certs/tls.key',
  EPHEMERAL_GUARD_POLICY: 'examples/policy.yaml',
  EPHEMERAL_GUARD_SHUTDOWN_DELAY: '0',
};
const server = spawn(process.execPath, ['dist/cli.js', 'serve', ...process.argv.slice(2)], {
  env: { ...settings, ...process.env },
  stdio: ['ignore', 'inherit', 'pipe'],
});
createInterface(server.stderr).on('line', (line) => {
  console.error(line);
  if (line.endsWith('"msg":"listening"}')) printUsage(JSON.parse(line).port);
});
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => server.kill('SIGTERM'));
server.on('close', (status) => process.exit(status ?? 0));
