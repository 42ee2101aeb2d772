import type { Identity } from '../kube/identity.js';
import { shellCommand } from '../text/shell.js';

/** As kubectl takes it: `deployment.apps/web`. */
export const kubectlTarget = ({ group, kind, name }: Pick<Identity, 'group' | 'kind' | 'name'>): string =>
  `${kind.toLowerCase()}${group === '' ? '' : `.${group}`}/${name}`;

const RESTARTABLE = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** The command that replaces a workload's pods. Undefined for a kind that `kubectl rollout restart` does not take. */
export function restartCommand(
  { group, kind, name, namespace = 'default' }: Pick<Identity, 'group' | 'kind' | 'name' | 'namespace'>,
  kubectlFlags: readonly string[],
): string | undefined {
  if (group !== 'apps' || !RESTARTABLE.includes(kind)) return undefined;
  return shellCommand([
    'kubectl',
    ...kubectlFlags,
    'rollout',
    'restart',
    `${kind.toLowerCase()}/${name}`,
    '-n',
    namespace,
  ]);
}
