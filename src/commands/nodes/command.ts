import type { Command } from 'commander';
import { parseNamespace } from '../../cli/flags/cluster.js';
import { outputOption, policyOption } from '../../cli/flags/common.js';
import { withReadingFlags } from '../../cli/read-cluster.js';
import type { NodesFlags } from './run.js';

export function registerNodes(program: Command): void {
  const command = program
    .command('nodes')
    .description('show how full each node is, and which pods are evicted first when its disk fills')
    .argument('[node]', "one node, with its pods in the kubelet's eviction order")
    .option('-l, --selector <labels>', 'only the nodes with these labels, as in kubectl')
    .option('-n, --namespace <name>', "list only this namespace's pods in the eviction order", parseNamespace)
    .option('-A, --all-namespaces', "list all namespaces' pods, as without -n")
    .addOption(outputOption('text', 'json'))
    .addOption(policyOption());
  withReadingFlags(command).action(async (name: string | undefined, flags: NodesFlags) => {
    const { showNodes } = await import('./run.js');
    await showNodes(name, flags);
  });
}
