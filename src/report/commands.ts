import type { Identity } from '../kube/identity.js';
import { MAX_LEARNED_ANNOTATION } from '../policy/pod-use.js';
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

/** The command that stops learning for a workload's pods, and replaces them. Undefined for a kind that cannot do both. */
export function stopLearningCommand(workload: string, namespace: string): string | undefined {
  const [kind = '', name = ''] = workload.split('/');
  if (!RESTARTABLE.includes(kind)) return undefined;
  const patch = { spec: { template: { metadata: { annotations: { [MAX_LEARNED_ANNOTATION]: '0' } } } } };
  return shellCommand([
    'kubectl',
    'patch',
    `${kind.toLowerCase()}/${name}`,
    '-n',
    namespace,
    '-p',
    JSON.stringify(patch),
  ]);
}
