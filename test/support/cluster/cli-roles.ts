import { join } from 'node:path';
import { eventually } from '../processes.js';
import { ROOT } from '../programs.js';
import type { ControlPlane } from './control-plane.js';

export const CLI_ROLES = join(ROOT, 'manifests/cli-roles.yaml');

/** Gives a user the shipped read-only role and nothing else, in one namespace or everywhere, and waits until it holds. */
export async function bindReadRole(plane: ControlPlane, user: string, namespace?: string) {
  await plane.kubectlOk(['apply', '-f', CLI_ROLES]);
  const binding = namespace === undefined ? ['clusterrolebinding'] : ['rolebinding', '-n', namespace];
  await plane.kubectlOk(['create', ...binding, user, '--clusterrole=ephemeral-guard-read', `--user=${user}`]);
  const pods = `/api/v1/namespaces/${namespace ?? 'default'}/pods?limit=1`;
  await eventually(async () => (await plane.api('GET', pods, undefined, user)).status === 200);
}
