import { readAudit } from '../../cluster/read-audit.js';
import { auditReport } from '../../report/audit/report.js';
import { auditSections } from '../../report/audit/sections.js';
import { styleFor } from '../../report/style.js';
import { scopeOf } from '../flags/cluster.js';
import type { AuditFlags } from '../commands/audit.js';
import { printReport } from '../print-report.js';
import { readCluster, reportGaps } from '../read-cluster.js';

export async function audit(flags: AuditFlags): Promise<void> {
  const { result, gaps, provenance } = await readCluster(flags, async (reader, _, { policy, provenance }) => ({
    provenance,
    result: await readAudit(reader, policy, scopeOf(flags, reader.connection)),
    gaps: reader.gaps,
  }));
  printReport(auditReport(result, gaps, provenance, flags.failOn), flags.output);
  if (flags.output === 'text') process.stdout.write(auditSections(result, styleFor(process.stdout, process.env)));
  reportGaps(gaps);
  if (flags.allNamespaces === true && gaps.some(({ permission }) => permission?.resource === 'pods')) {
    process.stderr.write('To audit one namespace that you may read, pass -n NAME in place of -A.\n');
  }
}
