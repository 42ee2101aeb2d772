import { Option, type Command } from 'commander';
import { parseNamespace } from './cluster.js';
import { parseDuration, policyOption } from './common.js';

export interface ManifestFlags {
  readonly policy?: string;
  readonly namespace?: string;
  readonly defaults?: boolean;
  readonly exclude?: readonly string[];
  /** Undefined for a command without `withRenderFlags`. */
  readonly render?: boolean;
  readonly values?: readonly string[];
  readonly set?: readonly string[];
  readonly allowRemote?: boolean;
  /** In milliseconds. */
  readonly renderTimeout?: number;
  /** Only `check` declares these four. */
  readonly allowEmpty?: boolean;
  readonly changed?: boolean;
  readonly baseline?: string;
  readonly writeBaseline?: string;
  /** Only `fix` declares it. */
  readonly usage?: string;
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** The paths and flags of a command that reads files. Its action gets the paths first. */
export function withPathFlags(command: Command, description: string): Command {
  return command
    .argument('<path...>', description)
    .addOption(policyOption())
    .option('-n, --namespace <name>', 'the namespace of objects that name none', parseNamespace)
    .option(
      '--exclude <glob>',
      'paths to leave out, such as "*/testdata"; * matches slashes too; repeatable',
      repeated,
    );
}

export function withManifestFlags(command: Command): Command {
  const withPaths = withPathFlags(command, 'YAML or JSON files, folders of them, or - for stdin');
  return withPaths.option('--defaults', 'as if defaults were enabled in every namespace');
}

/** The flags of a command that also renders Helm charts and kustomizations. */
export function withRenderFlags(command: Command): Command {
  const forRender = (flags: string, description: string): Option => new Option(flags, description).conflicts('render');
  return command
    .option('--no-render', 'read every file as it is, and run neither helm nor kustomize')
    .addOption(forRender('--values <file>', 'a values file for every Helm chart; repeatable').argParser(repeated))
    .addOption(forRender('--set <key=value>', 'a value for every Helm chart; repeatable').argParser(repeated))
    .addOption(forRender('--allow-remote', 'fetch the remote bases, charts and schemas that the input names'))
    .addOption(
      forRender('--render-timeout <duration>', 'the time limit for each render; 0 for none')
        .argParser(parseDuration)
        .default(60_000, '1m'),
    );
}
