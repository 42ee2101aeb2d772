import { Option, type Command } from 'commander';
import { parseNamespace } from '../cluster-flags.js';
import { withReadingFlags } from '../reading.js';
import type { NodesFlags } from '../show-nodes.js';

export function registerNodes(program: Command): void {
  const command = program
    .command('nodes')
    .description('show how full each node is, and who is evicted first when its disk fills')
    .argument('[node]', "one node, with its pods in the kubelet's eviction order")
    .option('-l, --selector <labels>', 'only the nodes with these labels, as in kubectl')
    .option('-n, --namespace <name>', "list only this namespace's pods in the eviction order", parseNamespace)
    .option('-A, --all-namespaces', "list all namespaces' pods, as without -n")
    .addOption(new Option('-o, --output <format>', 'the format').choices(['text', 'json']).default('text'));
  withReadingFlags(command).action(async (name: string | undefined, flags: NodesFlags) => {
    const { showNodes } = await import('../show-nodes.js');
    await showNodes(name, flags);
  });
}
