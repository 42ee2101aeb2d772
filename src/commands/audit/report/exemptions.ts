import { dump } from 'js-yaml';
import type { Gap } from '../../../cluster/gap.js';
import { titleOf } from '../../../report/findings/report.js';
import { provenanceLines, type Provenance } from '../../../report/provenance.js';
import type { NewExemptions } from '../new-exemptions.js';

/** A sentence for each workload that would still be denied. */
export function unnamedLines({ unnamed }: NewExemptions): string[] {
  return [...unnamed.values()].map(
    (owner) => `Left out: ${titleOf({ ...owner, findings: [] })}, whose name is not safe to use as a pattern.`,
  );
}

/** YAML for the policy's `exemptions` key. */
export function exemptionsYaml(exemptions: NewExemptions, gaps: readonly Gap[], provenance: Provenance): string {
  const { documents } = exemptions;
  const comments = [
    ...provenanceLines(provenance),
    ...(gaps.length === 0 ? [] : ['This list is partial: some of the cluster could not be read.']),
    ...unnamedLines(exemptions),
    documents.length === 0
      ? 'There is nothing to add to the policy.'
      : 'Add these to the exemptions that the policy already has. In Helm values, the key is policy.exemptions.',
  ];
  return comments.map((line) => `# ${line}\n`).join('') + dump({ exemptions: documents }, { lineWidth: -1 });
}
