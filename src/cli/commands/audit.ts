import type { Command } from 'commander';
import { withScopeFlags, type ScopeFlags } from '../flags/cluster.js';
import { withFindingFlags, type FindingFlags } from '../flags/findings.js';
import { policyOption } from '../flags/common.js';
import { withReadingFlags, type ReadingFlags } from '../read-cluster.js';

export interface AuditFlags extends ScopeFlags, FindingFlags, ReadingFlags {
  readonly policy?: string;
}

const EXAMPLES = `
Examples:
  ephemeral-guard audit -n shop
  ephemeral-guard audit -A --policy policy.yaml -o json

Exit status: 0 clean, 1 findings at or above --fail-on, 2 the audit failed or is partial.`;

export function registerAudit(program: Command): void {
  const command = program
    .command('audit')
    .description('report findings for what is in a cluster, and what enforcing would deny')
    .addOption(policyOption());
  withReadingFlags(withFindingFlags(withScopeFlags(command)))
    .addHelpText('after', EXAMPLES)
    .action(async (flags: AuditFlags) => {
      const { audit } = await import('../run/audit.js');
      await audit(flags);
    });
}
