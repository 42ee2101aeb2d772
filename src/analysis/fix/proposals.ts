import type { Footprint } from '../../kube/footprint.js';
import type { Identity } from '../../kube/identity.js';
import { formatPath, type FieldPath, type JsonObject } from '../../kube/json.js';
import {
  emptyDirPath,
  isContainer,
  resourcePath,
  type Container,
  type EmptyDir,
  type Subject,
} from '../../kube/pod.js';
import { Quantity } from '../../kube/quantity.js';
import { DISK, exact, MEMORY, nonZero, type Amount } from '../../kube/resources.js';
import { evaluateObject, type Evaluation, type EvaluationContext } from '../../policy/pipeline.js';
import { quote } from '../../text/escape.js';
import { firstFew } from '../../text/words.js';
import type { Measurement } from './measurements.js';
import { withValues } from './with-values.js';

/** An object that holds pods, with all that its evaluation depends on. */
export interface Candidate {
  readonly object: JsonObject;
  readonly identity: Identity;
  readonly context: EvaluationContext;
  /** The fields that hold a placeholder, such as `${DISK}`. */
  readonly unknown: readonly FieldPath[];
}

/** A container's disk request or an emptyDir's sizeLimit: the fields that `fix` writes. */
export interface Slot {
  readonly footprint: Footprint;
  readonly subject: Subject;
  readonly path: FieldPath;
  /** What the pod gets, which may come from a limit, a LimitRange or our defaults. */
  readonly amount: Amount | undefined;
}

export interface Proposal {
  readonly subject: Subject;
  readonly path: FieldPath;
  readonly size: Quantity;
  readonly basis: 'default' | 'measured';
  /** The written value that it raises. */
  readonly replaces: Quantity | undefined;
  /** Why it must not be written. */
  readonly obstacle: string | undefined;
}

// Besides these, a tmpfs size depends on memory limits.
const BEARS_ON_SIZES = /^(?:ephemeral-storage|resources|requests|limits|overhead|sizeLimit|medium|restartPolicy)$/;

/** Whether the field, or a map that holds it, is a placeholder. */
export const isUnknown = ({ unknown }: Candidate, path: FieldPath): boolean =>
  unknown.some((field) => field.every((step, depth) => step === path[depth]));

function placeholderObstacle({ unknown }: Candidate, subject: Subject): string | undefined {
  const field = unknown.find((each) => {
    const key = String(each.at(-1));
    return BEARS_ON_SIZES.test(key) || (key === MEMORY && !isContainer(subject));
  });
  return field && `the value depends on the placeholder in ${formatPath(field)}`;
}

export function slotsOf({ pods }: Evaluation): Slot[] {
  return pods.flatMap(({ footprint }): Slot[] => {
    const { pod } = footprint;
    const request = (subject: Container): Slot => {
      const path = resourcePath(pod, subject, 'requests', DISK);
      return { footprint, subject, path, amount: subject.requests.get(DISK) };
    };
    const sizeLimit = (subject: EmptyDir): Slot => {
      return { footprint, subject, path: emptyDirPath(pod, subject, 'sizeLimit'), amount: subject.sizeLimit };
    };
    return [...pod.containers.map(request), ...pod.emptyDirs.map(sizeLimit)];
  });
}

/** The evaluation that the object would have with these values written into it. */
export function evaluateWith(
  { object, identity, context }: Candidate,
  values: readonly Pick<Proposal, 'path' | 'size'>[],
  defaults = false,
): Evaluation {
  const fields = values.map(({ path, size }) => ({ path, value: exact(size) }));
  return evaluateObject(withValues(object, fields) as JsonObject, { ...context, defaults }, identity);
}

/** Why a slot must not have this size, whatever proposed it. */
export function obstacleTo(size: Quantity, { subject, amount }: Slot): string | undefined {
  if (!isContainer(subject)) return undefined;
  const limit = subject.limits.get(DISK)?.quantity;
  if (limit !== undefined && size.exceeds(limit)) {
    return `the request would be above the container's limit of ${exact(limit)}, so raise that too`;
  }
  if (amount === undefined || amount.origin === 'defaults' || !amount.quantity.exceeds(size)) return undefined;
  return `that would lower the request of ${exact(amount.quantity)} that its limit or a LimitRange gives it`;
}

function measuredProposal(slot: Slot, measurements: readonly Measurement[]): Proposal[] {
  const { subject, path, amount } = slot;
  const current = amount?.origin === 'defaults' ? undefined : amount;
  const size = measurements
    .flatMap((each) => (isContainer(subject) ? each.requests : each.sizeLimits).get(subject.name) ?? [])
    .reduce((largest, each) => (each.exceeds(largest) ? each : largest), Quantity.ZERO);
  if (!size.exceeds(current?.quantity ?? Quantity.ZERO)) return [];
  const namespaces = firstFew(measurements, 3, ({ namespace }) => quote(namespace));
  const obstacle =
    (measurements.length > 1 ? `it was measured in the namespaces ${namespaces}; choose one with -n` : undefined) ??
    measurements[0]?.blocked ??
    (!isContainer(subject) && nonZero(current) !== undefined ? 'fix never raises a limit' : obstacleTo(size, slot));
  const replaces = current?.origin === 'written' ? current.quantity : undefined;
  return [{ subject, path, size, basis: 'measured', replaces, obstacle }];
}

/** Whether the volumes are full before the containers that write to them run out of memory. */
function fitInMemory(footprint: Footprint, volumes: readonly EmptyDir[]): boolean {
  const total = volumes.reduce((size, { sizeLimit }) => size.plus(sizeLimit?.quantity ?? Quantity.ZERO), Quantity.ZERO);
  const writers = new Set(volumes.flatMap((volume) => footprint.writers(volume)));
  return footprint.memoryOf([...writers])?.exceeds(total) ?? true;
}

/** Files in a tmpfs count as memory, and so do those in the other tmpfs volumes of its writers. */
function leavesRoom({ footprint, subject }: Slot): boolean {
  if (isContainer(subject) || subject.medium !== 'memory') return true;
  const fitsAlone = (volume: EmptyDir): boolean =>
    fitInMemory(footprint, [volume]) &&
    footprint.memoryBound(volume)?.exceeds(volume.sizeLimit?.quantity ?? Quantity.ZERO) !== false;
  // A default that fills the memory by itself is never written, so it takes no room.
  const all = footprint.pod.emptyDirs.filter(
    (volume) => volume.medium === 'memory' && (volume.sizeLimit?.origin !== 'defaults' || fitsAlone(volume)),
  );
  const writers = footprint.writers(subject);
  const neighbours = all.filter((volume) => footprint.writers(volume).every((each) => writers.includes(each)));
  return fitsAlone(subject) && fitInMemory(footprint, neighbours) && fitInMemory(footprint, all);
}

/**
 * The values to write into an object: those that were measured, and the webhook's own defaults for what is then still
 * missing. `defaulted` is the object's evaluation with defaults.
 */
export function propose(candidate: Candidate, defaulted: Evaluation, measurements: readonly Measurement[]): Proposal[] {
  const measured =
    measurements.length === 0 ? [] : slotsOf(defaulted).flatMap((slot) => measuredProposal(slot, measurements));
  const usable = measured.filter(({ obstacle }) => obstacle === undefined);
  const slots = slotsOf(usable.length === 0 ? defaulted : evaluateWith(candidate, usable, true));
  const byPath = new Map(measured.map((proposal) => [proposal.path.join(), proposal]));
  const proposals = slots.flatMap((slot): Proposal[] => {
    const { subject, path, amount } = slot;
    if (isUnknown(candidate, path)) return [];
    const proposal = byPath.size === 0 ? undefined : byPath.get(path.join());
    if (proposal === undefined) {
      if (amount?.origin !== 'defaults' || !leavesRoom(slot)) return [];
      return [{ subject, path, size: amount.quantity, basis: 'default', replaces: undefined, obstacle: undefined }];
    }
    if (proposal.obstacle !== undefined || leavesRoom(slot)) return [proposal];
    return [{ ...proposal, obstacle: 'that leaves the process no room under its memory limit, so raise that too' }];
  });
  return proposals.map((each) => ({
    ...each,
    obstacle: placeholderObstacle(candidate, each.subject) ?? each.obstacle,
  }));
}
