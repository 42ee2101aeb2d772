import type { Footprint } from '../kube/footprint.js';
import type { Identity } from '../kube/identity.js';
import type { FieldPath, JsonObject } from '../kube/json.js';
import type { Container, EmptyDir } from '../kube/pod.js';
import type { Quantity } from '../kube/quantity.js';
import type { Amount, CoreResource } from '../kube/resources.js';
import { quote } from '../text/escape.js';
import type { MaximumName } from './document.js';

export type RuleName =
  | 'ephemeral-storage-request'
  | 'memory-emptydir-size-limit'
  | 'init-dominates-limit'
  | 'init-dominates-request'
  | 'partial-ephemeral-storage-limit'
  | 'implausible-size'
  | 'emptydir-medium'
  | 'emptydir-exceeds-limit'
  | 'tmpfs-exceeds-memory'
  | 'log-budget'
  | 'tolerates-disk-pressure'
  | 'maximum-size'
  | 'ephemeral-storage-limit'
  | 'disk-emptydir-size-limit'
  | 'emptydir-exceeds-request'
  | 'cpu-memory-resources'
  | 'job-ttl';

export type Severity = 'error' | 'warning';
export type RuleSetting = Severity | 'disabled';

export type Subject = Container | EmptyDir;

/** A figure in the pod, or a container that lacks one. */
export type Cause = Amount | Container | undefined;

export interface Violation {
  readonly subject?: Subject | undefined;
  readonly resource?: CoreResource;
  readonly field: FieldPath;
  /** Depends on values alone, never on their spelling or origin, so that a file and its stored object read the same. */
  readonly message: string;
  readonly fix: string;
  /** What this violation calls the mistake. */
  readonly blames?: readonly Cause[];
  /** What it follows from. It is dropped when a rule that supersedes this one blames any of these. */
  readonly restsOn?: readonly Cause[];
}

export interface RuleInput {
  readonly footprint: Footprint;
  readonly identity: Identity;
  /** The whole object that holds the pod spec. */
  readonly object: JsonObject;
  readonly maximum: Readonly<Partial<Record<MaximumName, Quantity | undefined>>>;
  readonly logBudget: Quantity;
}

export interface Rule {
  readonly name: RuleName;
  readonly defaultSetting: RuleSetting;
  /** What it reports, in a sentence. */
  readonly summary: string;
  readonly why: string;
  readonly remedy: string;
  readonly supersededBy?: readonly RuleName[];
  check(input: RuleInput): readonly Violation[];
}

const ROLE_NOUNS = { app: 'container', sidecar: 'sidecar', init: 'init container' } as const;

export const isContainer = (subject: Subject): subject is Container => 'role' in subject;

/** `init container "setup"`, `Memory emptyDir "shm"`, or with no subject, `the pod`. */
export function describe(subject: Subject | undefined): string {
  if (subject === undefined) return 'the pod';
  if (isContainer(subject)) {
    // Knative lets a container go without a name.
    return subject.name === ''
      ? `the unnamed ${ROLE_NOUNS[subject.role]}`
      : `${ROLE_NOUNS[subject.role]} ${quote(subject.name)}`;
  }
  return `${subject.medium === 'memory' ? 'Memory ' : ''}emptyDir ${quote(subject.name)}`;
}

/** The violations of those items that have one. */
export function violationsOf<Item>(items: readonly Item[], check: (item: Item) => Violation | undefined): Violation[] {
  const violations: Violation[] = [];
  for (const item of items) {
    const violation = check(item);
    if (violation !== undefined) violations.push(violation);
  }
  return violations;
}
