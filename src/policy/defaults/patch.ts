import {
  asObject,
  asString,
  childOf,
  isObject,
  ownValue,
  valueAt,
  type FieldPath,
  type JsonObject,
} from '../../kube/json.js';
import { emptyDirPath, resourcePath, type Pod } from '../../kube/pod.js';
import { DISK, type Amount } from '../../kube/resources.js';
import { isContainer, type Subject } from '../rule.js';

export const DEFAULTED_ANNOTATION = 'ephemeral-guard/defaulted';

/** One operation of a JSON Patch (RFC 6902). */
export interface PatchOperation {
  readonly op: 'add';
  readonly path: string;
  readonly value: unknown;
}

// The API server refuses an object whose annotations pass this, keys included.
const ALL_ANNOTATIONS_BYTES = 256 * 1024;
const LONGEST_ANNOTATION = 4096;

function pointerStep(step: string | number): string | number {
  if (typeof step === 'number' || !(step.includes('/') || step.includes('~'))) return step;
  return step.replaceAll('~', '~0').replaceAll('/', '~1');
}

/** An `add` at the first step of `field` that the object lacks, since a patch cannot add under a missing parent. */
function addAt(object: JsonObject, field: FieldPath, leaf: string): PatchOperation {
  let depth = 0;
  for (let holder: unknown = object; holder != null && depth < field.length; depth++) {
    holder = childOf(holder, field[depth] ?? '');
  }
  let value: unknown = leaf;
  for (let inner = field.length - 1; inner >= depth; inner--) value = { [field[inner] ?? '']: value };
  return { op: 'add', path: ['', ...field.slice(0, depth).map(pointerStep)].join('/'), value };
}

function hasRoomFor(annotations: JsonObject, value: string): boolean {
  const encoder = new TextEncoder();
  const texts = Object.entries({ ...annotations, [DEFAULTED_ANNOTATION]: value }).map(
    ([key, text]) => key + (asString(text) ?? ''),
  );
  const units = texts.reduce((total, text) => total + text.length, 0);
  if (units * 3 <= ALL_ANNOTATIONS_BYTES) return true;
  return texts.reduce((total, text) => total + encoder.encode(text).length, 0) <= ALL_ANNOTATIONS_BYTES;
}

/** The annotation's value, as it is gathered. */
class Listing {
  private readonly entries: string[] = [];
  private length = 0;
  private omitted = 0;

  add(entry: string): void {
    this.length += entry.length + 2;
    if (this.length <= LONGEST_ANNOTATION) this.entries.push(entry);
    else this.omitted++;
  }

  toString(): string {
    return [...this.entries, ...(this.omitted > 0 ? [`and ${this.omitted} more`] : [])].join(', ');
  }
}

const isMapOrAbsent = (value: unknown): boolean => value == null || asObject(value) !== undefined;

/** The patch that gives `object` the defaults in `pod`, and lists them in the annotation beside that pod spec. */
export function patchFor(object: JsonObject, pod: Pod): PatchOperation[] {
  const metadataPath = [...pod.path.slice(0, -1), 'metadata'];
  const metadata = valueAt(object, metadataPath);
  const annotations = ownValue(metadata, 'annotations');
  // An earlier round's entries stay only where the pod bears them out; anyone can write this annotation.
  const written = asString(ownValue(annotations, DEFAULTED_ANNOTATION));
  const earlier = written === undefined ? undefined : new Set(written.slice(0, LONGEST_ANNOTATION).split(', '));
  const patch: PatchOperation[] = [];
  const listing = new Listing();

  const note = (subject: Subject, amount: Amount | undefined): void => {
    // A container that another webhook has just injected has not had its LimitRange default yet.
    const isAdded = amount?.origin === 'defaults' || amount?.origin === 'limit-range';
    if (amount === undefined || (!isAdded && earlier === undefined)) return;
    const value = amount.quantity.canonical();
    const entry = `${isContainer(subject) ? 'container' : 'volume'}/${subject.name}=${value}`;
    if (isAdded || earlier?.has(entry) === true) listing.add(entry);
    if (!isAdded) return;
    const field = isContainer(subject)
      ? resourcePath(pod, subject, 'requests', DISK)
      : emptyDirPath(pod, subject, 'sizeLimit');
    patch.push(addAt(object, field, value));
  };
  for (const volume of pod.emptyDirs) note(volume, volume.sizeLimit);
  for (const container of pod.containers) note(container, container.requests.get(DISK));

  // A bare pod spec in a custom kind has no metadata beside it.
  if (patch.length === 0 || pod.path.at(-1) !== 'spec' || !isMapOrAbsent(metadata) || !isMapOrAbsent(annotations))
    return patch;
  const value = listing.toString();
  if (!isObject(annotations) || hasRoomFor(annotations, value)) {
    patch.push(addAt(object, [...metadataPath, 'annotations', DEFAULTED_ANNOTATION], value));
  }
  return patch;
}
