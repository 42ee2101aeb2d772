import { Option, type Command } from 'commander';
import type { Format } from '../../report/findings/formats.js';
import type { FailOn } from '../../report/findings/report.js';
import { outputOption } from './common.js';

export interface FindingFlags {
  readonly output: Format;
  readonly failOn: FailOn;
}

const FORMATS: readonly Format[] = ['text', 'json', 'sarif', 'junit', 'github'];
const LEVELS: readonly FailOn[] = ['error', 'warning', 'never'];

/** The flags of a command that reports findings. */
export function withFindingFlags(command: Command): Command {
  return command
    .addOption(outputOption(...FORMATS))
    .addOption(
      new Option('--fail-on <severity>', 'exit with 1 on a finding at or above this').choices(LEVELS).default('error'),
    );
}
