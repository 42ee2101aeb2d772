import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { USAGE_API_VERSION, usageObjectName } from '../../../src/usage/format.js';
import type { ControlPlane } from '../cluster/control-plane.js';
import { eventually } from '../processes.js';
import { ROOT } from '../programs.js';

export const USAGE_CRD = readFileSync(join(ROOT, 'manifests/chart/ephemeral-usage-crd.yaml'), 'utf8');

export const usagesIn = (namespace: string) => `/apis/${USAGE_API_VERSION}/namespaces/${namespace}/ephemeralusages`;

export async function installUsageCrd(plane: ControlPlane, crd: unknown = USAGE_CRD) {
  await plane.kubectlOk(['apply', '-f', '-'], crd);
  await eventually(() => plane.apiOk('GET', usagesIn('default')));
}

/** A bucket in which the container `app` peaked at `mebibytes`. */
export function bucketOf(mebibytes: number, hoursAgo = 1) {
  const start = new Date(Date.now() - hoursAgo * 3_600_000).toISOString().replace(/\.\d+/, '');
  const bytes = mebibytes * 2 ** 20;
  const byName = { containerBytes: { app: bytes }, chargedBytes: { app: bytes } };
  return { start, firstSample: start, lastSample: start, podBytes: bytes, ...byName };
}

export const proposalOf = (request: string) => ({ request, containers: { app: request }, headroomPerMille: 200 });

export const usageObject = (workload: string, status: unknown) => ({
  apiVersion: USAGE_API_VERSION,
  kind: 'EphemeralUsage',
  metadata: { name: usageObjectName(workload) },
  spec: { workload },
  status,
});
