import { InvalidArgumentError, type Command } from 'commander';
import type { KubeconfigOverrides } from '../../cluster/access.js';
import type { Connection } from '../../cluster/connection.js';
import { isNamespaceName } from '../../kube/identity.js';

export interface ConnectionFlags extends KubeconfigOverrides {
  readonly kubeconfig?: string;
}

export interface ScopeFlags {
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
}

export function withConnectionFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig (default: $KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context to use")
    .option('--as <user>', 'the user to impersonate')
    .option('--as-group <group>', 'a group to impersonate; can be repeated', (group, earlier: string[] | undefined) => [
      ...(earlier ?? []),
      group,
    ])
    .option('--as-uid <uid>', 'the UID to impersonate');
}

/** An empty name, as from an unset shell variable, must not pass for some other scope. */
export function parseNamespace(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('A namespace name has 1 to 63 lower-case letters, digits and inner dashes.');
}

export function withScopeFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', "the namespace (default: the context's)", parseNamespace)
    .option('-A, --all-namespaces', 'all namespaces');
}

/** The Kubernetes client takes long to load, so only a command that connects pays for it. */
export async function connect(flags: ConnectionFlags): Promise<Connection> {
  const { Connection } = await import('../../cluster/connection.js');
  const { kubeconfig: path } = flags;
  return new Connection(path === undefined ? { ...flags, from: 'kubectl' } : { ...flags, from: 'file', path });
}

/** The one namespace to look at, or undefined for all. As in kubectl, -A wins over -n. */
export function scopeOf({ namespace, allNamespaces }: ScopeFlags, connection: Connection): string | undefined {
  return allNamespaces === true ? undefined : (namespace ?? connection.namespace ?? 'default');
}
