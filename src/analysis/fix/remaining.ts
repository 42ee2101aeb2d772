import { formatPath, type FieldPath } from '../../kube/json.js';
import { describe, isContainer } from '../../kube/pod.js';
import type { Quantity } from '../../kube/quantity.js';
import { exact } from '../../kube/resources.js';
import type { Finding } from '../../policy/findings.js';
import type { Evaluation } from '../../policy/pipeline.js';
import { evaluateWith, isUnknown, slotsOf, type Candidate, type Proposal } from './proposals.js';

/** An error that is still there after the edits, or a measured value that was not written. */
export interface Remaining {
  readonly rule: Finding['rule'] | undefined;
  readonly field: FieldPath;
  readonly message: string;
  /** Why `fix` left it. */
  readonly reason: string;
  /** The value to set, if one is known. */
  readonly size: Quantity | undefined;
  readonly fix: string;
}

const REASONS: Readonly<Partial<Record<Finding['rule'], string>>> = {
  'memory-emptydir-size-limit': 'neither measured use nor the policy gives a size that leaves the process room',
  'disk-emptydir-size-limit': 'neither measured use nor the policy gives a size',
  'ephemeral-storage-request': "the policy's defaults give no request here",
};

function unwritten({ subject, path, size, obstacle = '' }: Proposal, finding: Finding | undefined): Remaining {
  const name = isContainer(subject) ? 'request' : 'sizeLimit';
  return {
    rule: finding?.rule,
    field: path,
    message: finding?.message ?? `${describe(subject)} needs a ${name} of ${exact(size)} for its measured use`,
    reason: obstacle,
    size,
    fix: `set ${formatPath(path.slice(isContainer(subject) ? -3 : -2))} to ${exact(size)}`,
  };
}

/** `defaulted` is the object's evaluation with defaults. The proposals with no obstacle have been written. */
export function remainingProblems(
  candidate: Candidate,
  defaulted: Evaluation,
  proposals: readonly Proposal[],
): Remaining[] {
  const written = proposals.filter(({ obstacle }) => obstacle === undefined);
  const defaults = slotsOf(defaulted).filter(({ amount }) => amount?.origin === 'defaults');
  // Usually the file now holds just what the defaults gave, and there is nothing to evaluate again.
  const isAsDefaulted =
    written.length === defaults.length &&
    written.every(({ size }, index) => size === defaults[index]?.amount?.quantity);
  const { findings } = isAsDefaulted ? defaulted : evaluateWith(candidate, written);

  // Without its stand-in a placeholder reads as a missing value, which would give false findings.
  const mayFail = ({ path, field }: Finding): boolean =>
    candidate.unknown.length === 0 ||
    defaulted.findings.some((finding) => finding.path === path) ||
    (!isUnknown(candidate, field) && defaults.some((slot) => formatPath(slot.path) === path));

  const left = new Map(proposals.filter(({ obstacle }) => obstacle).map((each) => [formatPath(each.path), each]));
  const errors = findings
    .filter((finding) => finding.severity === 'error' && mayFail(finding))
    .map((finding): Remaining => {
      const { rule, field, message, fix, path } = finding;
      const proposal = left.get(path);
      left.delete(path);
      if (proposal !== undefined) return unwritten(proposal, finding);
      const reason = REASONS[rule] ?? 'fix writes only requests and sizeLimits that are missing or too low';
      return { rule, field, message, reason, size: undefined, fix };
    });
  const measured = [...left.values()].filter(({ basis }) => basis === 'measured');
  return [...errors, ...measured.map((proposal) => unwritten(proposal, undefined))];
}
