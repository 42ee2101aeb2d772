import { asList, asString, isObject, ownValue, valueAt, type FieldPath, type JsonObject } from '../../kube/json.js';

/** A piece of a pod, and where its object has it. */
export interface PodPart {
  readonly value: unknown;
  readonly path: FieldPath;
  /** It is not a map at `path`: it is inside a text there, or the controller makes it up. */
  readonly isIndirect?: boolean;
  /** Where to set a value, in words, if the path alone does not say. */
  readonly words?: string;
}

const LISTS = ['containers', 'initContainers', 'volumes'] as const;
const SETTINGS = ['tolerations', 'nodeSelector', 'affinity', 'priorityClassName', 'runtimeClassName'];

type ListName = (typeof LISTS)[number];

interface ListEntry {
  /** Where a value belongs that no part has. */
  readonly home: PodPart;
  /** A later one overrides an earlier one. */
  readonly parts: PodPart[];
}

export function partAt(parent: PodPart, ...steps: FieldPath): PodPart {
  const value = valueAt(parent.value, steps);
  return parent.isIndirect === true ? { ...parent, value } : { value, path: [...parent.path, ...steps] };
}

export const itemsAt = (parent: PodPart, ...steps: FieldPath): PodPart[] =>
  asList(valueAt(parent.value, steps)).map((_, index) => partAt(parent, ...steps, index));

export const nameOfPart = ({ value }: PodPart): string => asString(ownValue(value, 'name')) ?? '';

/** Maps are merged, and so are a container's mounts. Any other value replaces the earlier one. */
function overlaid(below: unknown, above: unknown, key = ''): unknown {
  if (key === 'volumeMounts') return [...asList(below), ...asList(above)];
  if (!isObject(below) || !isObject(above)) return above ?? below;
  const changed = Object.entries(above).map(([name, value]) => [name, overlaid(ownValue(below, name), value, name)]);
  return { ...below, ...(Object.fromEntries(changed) as JsonObject) };
}

/** A pod spec that a controller puts together from several fields of its object. */
export class PodParts {
  private readonly settings = new Map<string, PodPart>();
  private readonly lists: Record<ListName, Map<string, ListEntry>> = {
    containers: new Map(),
    initContainers: new Map(),
    volumes: new Map(),
  };

  /** `path` is that of the field which describes this pod. */
  constructor(private readonly path: FieldPath) {}

  get spec(): JsonObject {
    const settings = [...this.settings].map(([key, { value }]) => [key, value]);
    const lists = LISTS.map((list) => [list, this.entriesOf(list)]);
    return Object.fromEntries([...settings, ...lists]) as JsonObject;
  }

  /** Adds a container or a volume, or overrides the one with that name. */
  add(list: ListName, part: PodPart, name = nameOfPart(part)): void {
    const entry = this.lists[list].get(name);
    if (entry === undefined) this.lists[list].set(name, { home: part, parts: [part] });
    else entry.parts.push(part);
  }

  /** Adds what the container with that name does not set itself. */
  addDefaults(list: ListName, part: PodPart, name = nameOfPart(part)): void {
    if (this.lists[list].has(name)) this.lists[list].get(name)?.parts.unshift(part);
    else this.add(list, part, name);
  }

  /** Takes the scheduling fields that a part spells as a pod spec does. */
  addSettings(holder: PodPart): void {
    for (const key of SETTINGS) if (ownValue(holder.value, key) != null) this.settings.set(key, partAt(holder, key));
  }

  addSpec(spec: PodPart): void {
    this.addSettings(spec);
    for (const list of LISTS) for (const item of itemsAt(spec, list)) this.add(list, item);
  }

  /** Adds those of the volumes that a container mounts. The first one with a name counts. */
  addMounted(volumes: readonly PodPart[]): void {
    const containers = [...this.entriesOf('containers'), ...this.entriesOf('initContainers')];
    const mounts = containers.flatMap((container) => asList(ownValue(container, 'volumeMounts')));
    const mounted = new Set(mounts.map((mount) => ownValue(mount, 'name')));
    for (const volume of volumes) if (mounted.delete(nameOfPart(volume))) this.add('volumes', volume);
  }

  /** The part that sets a field of `spec`, or should, and the rest of the way from it. */
  find(field: FieldPath): { readonly part: PodPart; readonly rest: FieldPath } {
    const [key, index, ...rest] = field;
    const list = LISTS.find((name) => name === key);
    const entry = list && typeof index === 'number' ? [...this.lists[list].values()][index] : undefined;
    if (entry !== undefined) {
      const setter = rest.length === 0 ? undefined : entry.parts.findLast(({ value }) => valueAt(value, rest) != null);
      return { part: setter ?? entry.home, rest };
    }
    const setting = this.settings.get(String(key));
    if (setting !== undefined) return { part: setting, rest: field.slice(1) };
    return { part: { value: undefined, path: this.path, isIndirect: true }, rest: [] };
  }

  private entriesOf(list: ListName): unknown[] {
    return [...this.lists[list]].map(([name, { parts }]) => {
      const entry = parts.reduce<unknown>((below, { value }) => overlaid(below, value), undefined);
      return isObject(entry) ? { ...entry, name } : entry;
    });
  }
}
