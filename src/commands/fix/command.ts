import type { Command } from 'commander';
import { outputOption } from '../../cli/flags/common.js';
import { withPathFlags, withRenderFlags } from '../../cli/flags/manifests.js';
import type { FixFlags } from './run.js';

const EXAMPLES = `
Examples:
  ephemeral-guard fix deploy/ --dry-run
  ephemeral-guard recommend -A -o json > usage.json
  ephemeral-guard fix deploy/ --usage usage.json

Exit status: 0 nothing is left to fix, 1 something is left to fix by hand, 2 some input could not be checked.`;

export function registerFix(program: Command): void {
  const command = program.command('fix').description('write missing requests and sizeLimits into manifest files');
  withRenderFlags(withPathFlags(command, 'YAML or JSON files, or folders of them'))
    .option('--dry-run', 'print a diff and change no file')
    .option('--usage <file>', 'take the values from the output of "recommend -o json", and raise low requests')
    .addOption(outputOption('text', 'json'))
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], flags: FixFlags) => {
      const { fix } = await import('./run.js');
      await fix(paths, flags);
    });
}
