import type { Command } from 'commander';
import { withFindingFlags, type FindingFlags } from '../flags/findings.js';
import { withManifestFlags, type ManifestFlags } from '../flags/manifests.js';

const EXAMPLES = `
Examples:
  ephemeral-guard check deploy/
  helm template . | ephemeral-guard check -
  kubectl get deploy -o yaml | ephemeral-guard check -

Exit status: 0 clean, 1 findings at or above --fail-on, 2 some input could not be checked.`;

export function registerCheck(program: Command): void {
  const command = program.command('check').description('report findings for manifests, with no cluster');
  withFindingFlags(withManifestFlags(command))
    .option('--allow-empty', 'pass when the input holds no Kubernetes object, as a commit may not')
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], flags: ManifestFlags & FindingFlags) => {
      const { check } = await import('../run/check.js');
      await check(paths, flags);
    });
}
