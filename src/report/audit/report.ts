import type { AuditResult } from '../../analysis/audit/audit.js';
import type { ExpiringExemption } from '../../analysis/audit/expiring-exemptions.js';
import type { AuditedOwner, AuditFinding } from '../../analysis/audit/owner-tally.js';
import type { Gap } from '../../cluster/gap.js';
import { printable, quote } from '../../text/escape.js';
import { count, firstFew } from '../../text/words.js';
import type { CheckedObject, FailOn, Report } from '../findings/report.js';
import { gapSentences } from '../gaps.js';
import { provenanceJson, provenanceLines, type Provenance } from '../provenance.js';
import { auditJson } from './json.js';

const MOST_NAMED = 5;

function podsOf({ pods: having }: AuditFinding, { pods }: AuditedOwner): string {
  if (pods === 0) return 'no pods now';
  return having === pods ? count(pods, 'pod') : `${having} of ${count(pods, 'pod')}`;
}

function outlookOf({ pods, recurs, wouldDeny, mendedByDefaults }: AuditFinding): string[] {
  if (!recurs) return [pods === 0 ? 'another webhook mends it in the pods' : 'new pods will not have it'];
  return [...(wouldDeny ? ['enforce would deny'] : []), ...(mendedByDefaults ? ['defaults would mend'] : [])];
}

function detailOf(finding: AuditFinding, audited: AuditedOwner): string {
  const { source } = finding;
  const isOwn = source.kind === audited.owner.kind && source.name === audited.owner.name;
  const seenIn = isOwn ? [] : [printable(`seen in ${source.kind} ${source.name}`)];
  return [podsOf(finding, audited), ...outlookOf(finding), ...seenIn].join('; ');
}

function judged(audited: AuditedOwner): CheckedObject {
  const { kind, namespace, name } = audited.owner;
  const findings = audited.findings.map((finding) => {
    const { pods, source, recurs, wouldDeny, mendedByDefaults } = finding;
    return {
      ...finding,
      detail: detailOf(finding, audited),
      extra: { pods, source, recurs, wouldDeny, mendedByDefaults },
    };
  });
  return { kind, namespace, name, findings };
}

function exemptionRemark({ exemption: { document, index }, daysLeft }: ExpiringExemption): string {
  const date = document.expires ?? '';
  let when = `ends on ${date}, in ${count(daysLeft, 'day')}`;
  if (daysLeft === 0) when = `ends today, ${date} (UTC)`;
  if (daysLeft < 0) when = `ended on ${date}, and no longer holds`;
  return `exemptions[${index}] for ${firstFew(document.namespaces ?? ['*'], MOST_NAMED, quote)} ${when}: ${quote(document.reason)}.`;
}

function remarksOn({ namespaces, exemptions }: AuditResult, gaps: readonly Gap[]): string[] {
  const excluded = namespaces.filter((namespace) => namespace.excluded).map(({ name }) => name);
  const where = `excluded namespace${excluded.length > 1 ? 's' : ''} ${firstFew(excluded, MOST_NAMED, quote)}`;
  return [
    ...(gaps.length === 0 ? [] : ['This audit is partial: some of the cluster could not be read.']),
    ...(excluded.length === 0 ? [] : [`Not checked: the ${where}.`]),
    ...namespaces.flatMap(({ name, labelProblems }) =>
      labelProblems.map((text) => `Namespace ${quote(name)}: ${text}.`),
    ),
    ...exemptions.map(exemptionRemark),
  ];
}

/** The audit as the formats that it shares with `check` take it. */
export function auditReport(result: AuditResult, gaps: readonly Gap[], provenance: Provenance, failOn: FailOn): Report {
  const { owners, evictions } = result;
  return {
    objects: owners.map(judged),
    failOn,
    failures: gapSentences(gaps).map((message) => ({ message, fix: 'make it readable and run the audit again' })),
    remarks: [...provenanceLines(provenance), ...remarksOn(result, gaps)],
    extra: { ...provenanceJson(provenance), ...auditJson(result, gaps) },
    extraSummary: {
      pods: owners.reduce((total, { pods }) => total + pods, 0),
      wouldDeny: owners.filter(({ wouldDeny }) => wouldDeny).length,
      mendedByDefaults: owners.filter(({ mendedByDefaults }) => mendedByDefaults).length,
      evicted: evictions.reduce((total, { pods }) => total + pods, 0),
      partial: gaps.length > 0,
    },
  };
}
