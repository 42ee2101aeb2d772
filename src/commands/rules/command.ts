import type { Command } from 'commander';
import { parseNamespace } from '../../cli/flags/cluster.js';
import { outputOption, policyOption } from '../../cli/flags/common.js';
import type { RulesFlags } from './run.js';

export function registerRules(program: Command): void {
  program
    .command('rules')
    .description('list the rules, or say why one matters and how to fix it')
    .argument('[rule]', "a rule's name")
    .addOption(policyOption())
    .option('-n, --namespace <name>', "show the severities after the policy's overrides for it", parseNamespace)
    .addOption(outputOption('text', 'json'))
    .action(async (name: string | undefined, flags: RulesFlags) => {
      const { showRules } = await import('./run.js');
      await showRules(name, flags);
    });
}
