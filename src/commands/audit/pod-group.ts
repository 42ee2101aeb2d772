import { isUpToDate } from '../../kube/activity.js';
import { atLeast, MEBIBYTE } from '../../kube/bytes.js';
import { NO_ADMISSION_INPUTS } from '../../kube/defaulting.js';
import type { Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { limitRangerNotes } from '../../kube/limit-ranger-notes.js';
import { subjectKey } from '../../kube/pod.js';
import { readDefaulted } from '../../policy/defaults/annotation.js';
import { successorOf } from '../../policy/defaults/successor.js';
import { findingKey, type RuleFinding } from '../../policy/findings.js';
import { evaluateObject, type Evaluation } from '../../policy/pipeline.js';
import type { FindingPool } from './finding-pool.js';
import { nextPods, requestedBytes, type AuditContext, type Occurrence } from './next-pods.js';
import { subjectsOf, type EvaluatedWorkload } from './templates.js';

/**
 * Which of a pod's findings say something about its successor. The template speaks for all that it holds, so the pod
 * speaks only for what was injected. With no template to read, the pod speaks for everything.
 */
function speaksFor(pod: Evaluation, workload: EvaluatedWorkload | undefined): (finding: RuleFinding) => boolean {
  if (workload === undefined || workload.subjects.length === 0) return () => true;
  const injected = subjectsOf(pod).filter((subject) => !workload.subjects.includes(subject));
  return ({ subject, subjectKind }) =>
    subject === undefined ? injected.length > 0 : injected.includes(subjectKey(subjectKind, subject));
}

/** Defaults that have been turned off, or a LimitRange that is gone, will not help the next pod. */
function hadPastHelp(pod: JsonObject, { resource }: RuleFinding): boolean {
  const wasDefaulted = readDefaulted(pod.metadata).size > 0;
  return wasDefaulted || limitRangerNotes(pod).some(({ resources }) => resources.includes(resource ?? ''));
}

/** Running pods that a restart would protect. The sizes are in bytes, and those of the pod that requests the least. */
export interface Exposure {
  readonly pods: number;
  readonly request: bigint;
  readonly peak: bigint;
  readonly nextRequest: bigint;
}

export function mergeExposures(first: Exposure | undefined, second: Exposure | undefined): Exposure | undefined {
  if (first === undefined || second === undefined) return first ?? second;
  return { ...(first.request <= second.request ? first : second), pods: first.pods + second.pods };
}

/** The running pods of one controller, or one pod that has none. It keeps each distinct finding, and no pod. */
export class PodGroup {
  /** The workload that admission sees in these pods. */
  name = '';
  pods = 0;
  requestedBytes = 0n;
  /** What our defaults would add to the ephemeral-storage requests, were the pods created again. */
  addedBytes = 0n;
  /** The pods that request less than their workload has used, and whose successors would request more. */
  exposed: Exposure | undefined;
  readonly occurrences = new Map<string, Occurrence>();
  /** The keys of the findings that exemptions hide. */
  exempted: Set<string> | undefined;
  /** By the key of each of the template's findings: whether every pod lacks it, so that another webhook must fix it. */
  fixedByOthers: Map<string, boolean> | undefined;

  constructor(
    /** Of its first pod. */
    readonly identity: Identity,
    private readonly workload: EvaluatedWorkload | undefined,
    private readonly pool: FindingPool,
  ) {}

  add(pod: JsonObject, identity: Identity, context: AuditContext): void {
    const { policy, now } = context;
    const namespace = context.cluster.in(identity.namespace ?? '');
    const asItIs = evaluateObject(pod, { policy, namespace, now, stage: 'admitted' }, identity);
    if (this.pods++ === 0) this.name = asItIs.pods[0]?.workload() ?? '';
    this.requestedBytes += requestedBytes(asItIs);
    for (const finding of asItIs.findings) this.occurrence(finding).pods++;
    for (const finding of asItIs.exempted) (this.exempted ??= new Set()).add(findingKey(finding));

    const { workload } = this;
    if (workload?.retired === true) return;
    const namesItsNode = workload?.isBound ?? false;
    const upToDate = workload && isUpToDate(pod, workload.identity, workload.revision);
    if (upToDate === false) {
      this.addedBytes += workload?.addedBytes ?? 0n;
      this.noteExposure(asItIs, workload?.requestWithDefaults ?? 0n, workload?.addedBytes ?? 0n, context);
      return;
    }
    // It has had its RuntimeClass, but it may be older than the namespace's LimitRanges.
    const withoutClasses = { ...namespace, runtimeClasses: NO_ADMISSION_INPUTS.runtimeClasses };
    // Only learned requests depend on the pod's node, or on what it was given the last time.
    const learns = asItIs.pods[0]?.use !== undefined && !namesItsNode;
    const { next, leftByDefaults, requestWithDefaults, addedBytes } = nextPods(
      learns ? successorOf(pod) : pod,
      identity,
      context,
      withoutClasses,
    );
    const rise = requestWithDefaults - requestedBytes(asItIs);
    this.addedBytes += learns ? atLeast(rise, 0n) : addedBytes;
    this.noteExposure(asItIs, requestWithDefaults, addedBytes, context);
    if (upToDate === true) this.compareWithTemplate(pod, next);
    if (next.findings.length === 0) return;
    for (const finding of next.findings.filter(speaksFor(next, workload))) {
      const occurrence = this.occurrence(finding);
      occurrence.recurs = true;
      occurrence.recursWithDefaults ||= leftByDefaults.has(findingKey(finding));
    }
  }

  private noteExposure(
    asItIs: Evaluation,
    withDefaults: bigint,
    added: bigint,
    { policy, cluster }: AuditContext,
  ): void {
    const [request, peak = 0n] = [requestedBytes(asItIs), asItIs.pods[0]?.use?.total];
    const getsDefaults = policy.addsDefaultsFor(cluster.in(this.identity.namespace ?? '').labels);
    const nextRequest = getsDefaults ? withDefaults : withDefaults - added;
    // A pod that uses less than a mebibyte is no better off for a restart.
    if (peak <= request + MEBIBYTE || nextRequest <= request) return;
    this.exposed = mergeExposures(this.exposed, { pods: 1, request, peak, nextRequest });
  }

  private compareWithTemplate(pod: JsonObject, next: Evaluation): void {
    const left = new Set(next.findings.map(findingKey));
    for (const { finding } of this.workload?.occurrences ?? []) {
      const isFixed = !left.has(finding.key) && !hadPastHelp(pod, finding);
      this.fixedByOthers ??= new Map();
      this.fixedByOthers.set(finding.key, isFixed && this.fixedByOthers.get(finding.key) !== false);
    }
  }

  private occurrence(finding: RuleFinding): Occurrence {
    const known = this.occurrences.get(findingKey(finding));
    if (known !== undefined) return known;
    const occurrence = { finding: this.pool.get(finding), pods: 0, recurs: false, recursWithDefaults: false };
    this.occurrences.set(occurrence.finding.key, occurrence);
    return occurrence;
  }
}
