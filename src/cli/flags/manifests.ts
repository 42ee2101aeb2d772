import type { Command } from 'commander';
import { parseNamespace } from './cluster.js';
import { policyOption } from './common.js';

export interface ManifestFlags {
  readonly policy?: string;
  readonly namespace?: string;
  readonly defaults?: boolean;
  readonly exclude?: readonly string[];
  /** Only `check` declares it. */
  readonly allowEmpty?: boolean;
}

/** The paths and flags of a command that reads manifests. Its action gets the paths first. */
export function withManifestFlags(command: Command): Command {
  return command
    .argument('<path...>', 'YAML or JSON files, folders of them, or - for stdin')
    .addOption(policyOption())
    .option('-n, --namespace <name>', 'the namespace of objects that name none', parseNamespace)
    .option('--defaults', 'as if defaults were enabled in every namespace')
    .option('--exclude <glob>', 'paths to leave out, such as "*/templates"; repeatable', (glob, earlier?: string[]) => [
      ...(earlier ?? []),
      glob,
    ]);
}
