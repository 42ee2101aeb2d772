import type { Manifests, Workload } from '../../manifest/manifests.js';
import { byPosition } from '../../manifest/source.js';
import { placeJson } from '../../report/findings/json.js';
import type { CheckedObject, Report } from '../../report/findings/report.js';
import { printable, quote } from '../../text/escape.js';
import { count, firstFew } from '../../text/words.js';
import { loadPolicy } from '../flags/common.js';
import type { FindingFlags } from '../flags/findings.js';
import type { ManifestFlags } from '../flags/manifests.js';
import { printReport } from '../print-report.js';
import { printInputErrors, readManifests } from '../read-manifests.js';

const MOST_NAMED = 5;

function judged(workload: Workload): CheckedObject {
  const { identity, namespace, file, evaluation } = workload;
  const findings = evaluation.findings.map((finding) => ({ place: workload.locate(finding.field), ...finding }));
  findings.sort((first, second) => byPosition(first.place, second.place));
  return { kind: identity.kind, namespace, name: identity.name, file, findings };
}

/** `excluded` has the namespace of each workload that the policy leaves out. */
function remarksOn({ errors, unchecked, skipped }: Manifests, excluded: readonly string[]): string[] {
  const namespaces = [...new Set(excluded)];
  const kinds = [...new Set(unchecked.map(({ identity }) => identity.kind))];
  const where = `excluded namespace${namespaces.length > 1 ? 's' : ''} ${firstFew(namespaces, MOST_NAMED, quote)}`;
  const remarks: [amount: number, text: string][] = [
    [excluded.length, `${count(excluded.length, 'workload')} in the ${where}`],
    [
      unchecked.length,
      `${count(unchecked.length, 'object')} of unknown kind (${firstFew(kinds, MOST_NAMED, printable)})`,
    ],
    [skipped, count(skipped, 'document that is not a Kubernetes object', 'documents that are not Kubernetes objects')],
  ];
  return [
    ...(errors.length > 0 ? [`${count(errors.length, 'input error')}, which may hide more findings.`] : []),
    ...remarks.filter(([amount]) => amount > 0).map(([, text]) => `Not checked: ${text}.`),
  ];
}

function extraJson({ errors, unchecked }: Manifests): Report['extra'] {
  return {
    inputErrors: errors.map((error) => ({ message: error.message, fix: error.fix, ...placeJson(error) })),
    notChecked: unchecked.map((place) => {
      const { group, kind, name } = place.identity;
      return { group, kind, name, ...placeJson(place) };
    }),
  };
}

export async function check(paths: readonly string[], flags: ManifestFlags & FindingFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const objects: CheckedObject[] = [];
  const excluded: string[] = [];
  const manifests = await readManifests(paths, flags, policy, (workload) => {
    if (policy.excludes(workload.namespace)) excluded.push(workload.namespace);
    else objects.push(judged(workload));
  });
  printInputErrors(manifests);
  const { errors, files, skipped } = manifests;
  const report: Report = {
    objects,
    failOn: flags.failOn,
    failures: errors,
    remarks: remarksOn(manifests, excluded),
    extra: extraJson(manifests),
    extraSummary: { files, inputErrors: errors.length, excluded: excluded.length, skipped },
  };
  printReport(report, flags.output);
}
