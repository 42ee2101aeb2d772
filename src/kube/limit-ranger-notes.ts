import { asString, valueAt, type JsonObject } from './json.js';
import type { Side } from './resources.js';

/** Some values that a LimitRange gave to one container. */
interface LimitRangerNote {
  readonly container: string;
  readonly side: Side;
  readonly resources: readonly string[];
}

// Anyone can write the annotation, and the name is repeated for each resource, so only a valid length is taken.
const NOTE = /^(.*) (request|limit) for (?:init )?container (\S{1,63})$/;

/** Reads the API server's `LimitRanger plugin set: cpu request for container a; cpu, memory limit for container a`. */
export function limitRangerNotes(pod: JsonObject): LimitRangerNote[] {
  const text = asString(valueAt(pod, ['metadata', 'annotations', 'kubernetes.io/limit-ranger']));
  if (text === undefined) return [];
  const notes = text.replace('LimitRanger plugin set: ', '').split('; ');
  return notes.flatMap((note): LimitRangerNote[] => {
    const [, resources, side, container = ''] = NOTE.exec(note) ?? [];
    if (resources === undefined) return [];
    return [{ container, side: side === 'limit' ? 'limits' : 'requests', resources: resources.split(', ') }];
  });
}
