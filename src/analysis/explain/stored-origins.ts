import { asString, valueAt, type JsonObject } from '../../kube/json.js';
import { limitRangerNotes } from '../../kube/limit-ranger-notes.js';
import type { Container, EmptyDir, Pod } from '../../kube/pod.js';
import { DISK, type Amount, type ResourceList, type Side } from '../../kube/resources.js';
import { DEFAULTED_ANNOTATION } from '../../policy/defaults/patch.js';

/**
 * A stored Pod holds only the final figures. This restores the origins that admission noted in its annotations. Anyone
 * can write those, so they decide what a figure is called and nothing else.
 */
export function withStoredOrigins(pod: Pod, object: JsonObject): Pod {
  const notes = limitRangerNotes(object);
  const defaulted = new Set(asString(valueAt(object, ['metadata', 'annotations', DEFAULTED_ANNOTATION]))?.split(', '));
  const markDefault = (label: string, amount: Amount): Amount =>
    defaulted.has(`${label}=${amount.quantity.canonical()}`) ? { ...amount, origin: 'defaults' } : amount;

  const traced = (container: Container, side: Side): ResourceList => {
    const noted = notes.filter((note) => note.container === container.name && note.side === side);
    const entries = Array.from(container[side], ([resource, amount]): [string, Amount] => {
      if (noted.some(({ resources }) => resources.includes(resource)))
        return [resource, { ...amount, origin: 'limit-range' }];
      const mayBeOurs = side === 'requests' && resource === DISK;
      return [resource, mayBeOurs ? markDefault(`container/${container.name}`, amount) : amount];
    });
    return new Map(entries);
  };
  const tracedVolume = (volume: EmptyDir): EmptyDir => ({
    ...volume,
    sizeLimit: volume.sizeLimit && markDefault(`volume/${volume.name}`, volume.sizeLimit),
  });
  return {
    ...pod,
    containers: pod.containers.map((each) => ({
      ...each,
      requests: traced(each, 'requests'),
      limits: traced(each, 'limits'),
    })),
    emptyDirs: pod.emptyDirs.map(tracedVolume),
  };
}
