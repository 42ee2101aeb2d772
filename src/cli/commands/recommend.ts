import { InvalidArgumentError, Option, type Command } from 'commander';
import { withScopeFlags } from '../flags/cluster.js';
import { outputOption, parseDuration, policyOption } from '../flags/common.js';
import { withReadingFlags } from '../read-cluster.js';
import type { RecommendFlags } from '../run/recommend.js';
import { parseHeadroom, parseSize } from '../flags/sizes.js';

// Each round lists the pods and asks every kubelet, whose figures change only every few seconds.
const SHORTEST_INTERVAL_MS = 1000;

function parseInterval(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds < SHORTEST_INTERVAL_MS) throw new InvalidArgumentError('Write 1s or more.');
  return milliseconds;
}

export function registerRecommend(program: Command): void {
  const command = program
    .command('recommend')
    .description('propose ephemeral-storage requests from measured use; changes nothing')
    .addOption(
      new Option('--duration <duration>', 'how long to sample; Ctrl-C ends it early')
        .argParser(parseDuration)
        .default(0, 'once'),
    )
    .addOption(
      new Option('--interval <duration>', 'the time between samples').argParser(parseInterval).default(30_000, '30s'),
    )
    .addOption(
      new Option('--headroom <percent>', 'what to add to each peak').argParser(parseHeadroom).default(200, '20%'),
    )
    .option('--minimum <size>', "the least for a container (default: the policy's kubelet.logBudget, 50Mi)", parseSize)
    .option('-l, --selector <labels>', 'only the pods with these labels, as in kubectl')
    .addOption(outputOption('text', 'json', 'patch'))
    .addOption(policyOption());
  withReadingFlags(withScopeFlags(command)).action(async (flags: RecommendFlags) => {
    const { recommendRequests } = await import('../run/recommend.js');
    await recommendRequests(flags);
  });
}
