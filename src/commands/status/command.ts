import type { Command } from 'commander';
import { parseNamespace, withConnectionFlags } from '../../cli/flags/cluster.js';
import { outputOption } from '../../cli/flags/common.js';
import { requestTimeoutOption } from '../../cli/read-cluster.js';
import type { StatusFlags } from './run.js';

export function registerStatus(program: Command): void {
  const command = program
    .command('status')
    .description('show whether the install works, which pods it protects, and how large node disks should be')
    .option('--probe-namespace <name>', 'where to try a dry-run pod (default: a covered namespace)', parseNamespace)
    .addOption(outputOption('text', 'json'));
  withConnectionFlags(command)
    .addOption(requestTimeoutOption())
    .action(async (flags: StatusFlags) => {
      const { showStatus } = await import('./run.js');
      await showStatus(flags);
    });
}
