import { asObject, asString, ownValue, valueAt, type FieldPath, type JsonObject } from '../../kube/json.js';
import { emptyDirPath, resourcePath, type Pod } from '../../kube/pod.js';
import { DISK, type Amount } from '../../kube/resources.js';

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

/** An `add` at the first step of `field` that the object lacks, since a patch cannot add under a missing parent. */
function addAt(object: JsonObject, field: FieldPath, leaf: string): PatchOperation {
  let parent: unknown = object;
  let path = '';
  for (const [depth, step] of field.entries()) {
    path += `/${typeof step === 'string' && /[~/]/.test(step) ? step.replaceAll('~', '~0').replaceAll('/', '~1') : step}`;
    parent = valueAt(parent, [step]);
    if (parent == null) {
      return {
        op: 'add',
        path,
        value: field.slice(depth + 1).reduceRight<unknown>((value, key) => ({ [key]: value }), leaf),
      };
    }
  }
  return { op: 'add', path, value: leaf };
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

function listed(entries: readonly string[]): string {
  let length = 0;
  const shown = entries.filter((entry) => (length += entry.length + 2) <= LONGEST_ANNOTATION);
  return [...shown, ...(shown.length < entries.length ? [`and ${entries.length - shown.length} more`] : [])].join(', ');
}

/** The patch that gives `object` the defaults in `pod`, and lists them in the annotation beside that pod spec. */
export function patchFor(object: JsonObject, pod: Pod): PatchOperation[] {
  const metadataPath = [...pod.path.slice(0, -1), 'metadata'];
  const annotations = asObject(valueAt(object, [...metadataPath, 'annotations']));
  // An earlier round's entries stay only where the pod bears them out; anyone can write this annotation.
  const earlier = new Set(
    asString(ownValue(annotations, DEFAULTED_ANNOTATION))?.slice(0, LONGEST_ANNOTATION).split(', '),
  );
  const patch: PatchOperation[] = [];
  const entries: string[] = [];

  const note = (label: string, amount: Amount | undefined, field: () => FieldPath): void => {
    if (amount === undefined) return;
    // A container that another webhook has just injected has not had its LimitRange default yet.
    const isAdded = amount.origin === 'defaults' || amount.origin === 'limit-range';
    if (!isAdded && earlier.size === 0) return;
    const value = amount.quantity.canonical();
    if (isAdded) patch.push(addAt(object, field(), value));
    if (isAdded || earlier.has(`${label}=${value}`)) entries.push(`${label}=${value}`);
  };
  for (const volume of pod.emptyDirs) {
    note(`volume/${volume.name}`, volume.sizeLimit, () => emptyDirPath(pod, volume, 'sizeLimit'));
  }
  for (const container of pod.containers) {
    note(`container/${container.name}`, container.requests.get(DISK), () =>
      resourcePath(pod, container, 'requests', DISK),
    );
  }

  const hasMetadata = pod.path.at(-1) === 'spec';
  if (patch.length === 0 || !hasMetadata) return patch;
  const value = listed(entries);
  const blocked = [metadataPath, [...metadataPath, 'annotations']].some((path) => {
    const holder = valueAt(object, path);
    return holder != null && asObject(holder) === undefined;
  });
  if (!blocked && (annotations === undefined || hasRoomFor(annotations, value))) {
    patch.push(addAt(object, [...metadataPath, 'annotations', DEFAULTED_ANNOTATION], value));
  }
  return patch;
}
