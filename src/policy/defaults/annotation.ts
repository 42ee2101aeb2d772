import { asString, valueAt } from '../../kube/json.js';
import { isContainer, type Subject } from '../../kube/pod.js';
import type { Amount } from '../../kube/resources.js';

/** Lists what our defaults gave a pod: `volume/shm=64Mi, container/app=50Mi`. Anyone can write it. */
export const DEFAULTED_ANNOTATION = 'ephemeral-guard/defaulted';

const LONGEST_ANNOTATION = 4096;
const NOTHING: ReadonlyMap<string, string> = new Map();

/** `container/app` or `volume/shm`. */
export const subjectKey = (subject: Subject): string =>
  `${isContainer(subject) ? 'container' : 'volume'}/${subject.name}`;

/** As many entries as fit, and a count of the rest. */
export function formatDefaulted(entries: readonly string[]): string {
  let length = 0;
  const listed = entries.filter((entry) => (length += entry.length + 2) <= LONGEST_ANNOTATION);
  return [...listed, ...(listed.length < entries.length ? [`and ${entries.length - listed.length} more`] : [])].join(
    ', ',
  );
}

/** The values in the annotation, by `subjectKey`. It takes a pod's `metadata`. */
export function readDefaulted(metadata: unknown): ReadonlyMap<string, string> {
  const text = asString(valueAt(metadata, ['annotations', DEFAULTED_ANNOTATION]));
  if (text === undefined) return NOTHING;
  const entries = text.slice(0, LONGEST_ANNOTATION).split(', ');
  return new Map(entries.map((entry) => entry.split('=')).map(([key = '', value = '']) => [key, value]));
}

/** An entry counts only where the pod still has that value. */
export const wasDefaulted = (defaulted: ReadonlyMap<string, string>, subject: Subject, amount: Amount): boolean =>
  defaulted.get(subjectKey(subject)) === amount.quantity.canonical();
