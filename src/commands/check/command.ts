import { Option, type Command } from 'commander';
import { withFindingFlags } from '../../cli/flags/findings.js';
import { withManifestFlags, withRenderFlags } from '../../cli/flags/manifests.js';
import type { CheckFlags } from './run.js';

const EXAMPLES = `
Examples:
  ephemeral-guard check .
  ephemeral-guard check charts/web --values production.yaml
  ephemeral-guard check . --write-baseline baseline.json
  kubectl get deploy -o yaml | ephemeral-guard check -

Exit status: 0 clean, 1 findings at or above --fail-on, 2 some input could not be checked.`;

export function registerCheck(program: Command): void {
  const command = program
    .command('check')
    .description('report findings for manifests, Helm charts and kustomizations, with no cluster');
  withFindingFlags(withRenderFlags(withManifestFlags(command)))
    .option('--baseline <file>', 'hide the findings that this file records')
    .addOption(new Option('--write-baseline <file>', 'record all current findings in this file').conflicts('baseline'))
    .option('--changed', 'the paths are changed files: check each chart and overlay under this folder that uses one')
    .option('--allow-empty', 'pass when the input holds no Kubernetes object, as a commit may not')
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], flags: CheckFlags) => {
      const { check } = await import('./run.js');
      await check(paths, flags);
    });
}
