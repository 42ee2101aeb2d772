import type { Identity } from './identity.js';
import { asList, valueAt, type JsonObject } from './json.js';
import type { Pod } from './pod.js';

/** A StatefulSet's controller replaces each volume that has the name of one of its claim templates. */
export function withoutClaimedVolumes(pod: Pod, { group, kind }: Identity, object: JsonObject): Pod {
  if (kind !== 'StatefulSet' || group !== 'apps') return pod;
  const templates = asList(valueAt(object, ['spec', 'volumeClaimTemplates']));
  const claimed = new Set(templates.map((template) => valueAt(template, ['metadata', 'name'])));
  return { ...pod, emptyDirs: pod.emptyDirs.filter(({ name }) => !claimed.has(name)) };
}
