import type { Command } from 'commander';
import { outputOption } from '../flags/common.js';
import type { ExplainFlags } from '../run/explain/explain.js';
import { withManifestFlags } from '../flags/manifests.js';
import { withReadingFlags } from '../read-cluster.js';
import { parseUse } from '../flags/sizes.js';

const EXAMPLES = `
A path can also be a live object, such as deploy/web or pod/web-0, which adds measured use.

Examples:
  ephemeral-guard explain web.yaml
  ephemeral-guard explain web.yaml --use container/app=600Mi --use volume/work=2Gi
  ephemeral-guard explain deploy/web -n shop`;

export function registerExplain(program: Command): void {
  const command = program
    .command('explain')
    .description('show the limits at which a pod is evicted, and where each figure comes from');
  withManifestFlags(command)
    .option('--use <what=size>', 'a what-if: container/NAME=SIZE or volume/NAME=SIZE; repeatable', parseUse)
    .addOption(outputOption('text', 'json'));
  withReadingFlags(command)
    .addHelpText('after', EXAMPLES)
    .action(async (targets: string[], flags: ExplainFlags) => {
      const { explain } = await import('../run/explain/explain.js');
      await explain(targets, flags);
    });
}
