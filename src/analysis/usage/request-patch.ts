import { jsonPointer, valueAt, type FieldPath, type JsonObject } from '../../kube/json.js';
import { containerPath, type Container, type Pod } from '../../kube/pod.js';
import type { Quantity } from '../../kube/quantity.js';
import { DISK, type Side } from '../../kube/resources.js';

/** As `kubectl patch` takes it, in `--type` and `--patch`. */
export interface Patch {
  readonly type: 'strategic' | 'json';
  readonly body: unknown;
}

export interface Change {
  /** The template's. */
  readonly container: Container;
  readonly request: Quantity;
  readonly limit: Quantity | undefined;
}

const nested = (path: FieldPath, leaf: unknown): unknown =>
  path.reduceRight<unknown>((value, key) => ({ [key]: value }), leaf);

function resourcesOf({ request, limit }: Change): Partial<Record<Side, Record<typeof DISK, string>>> {
  return { requests: { [DISK]: request.canonical() }, ...(limit && { limits: { [DISK]: limit.canonical() } }) };
}

/** For the built-in kinds. It finds containers by name, so it holds whatever else has changed since. */
export function strategicPatch(template: Pod, changes: readonly Change[]): Patch {
  const spec: Record<string, unknown[]> = {};
  // In the template's order, since the API server sorts the merged list by the patch's.
  for (const change of [...changes].sort((first, second) => first.container.index - second.container.index)) {
    const list = (spec[change.container.role === 'app' ? 'containers' : 'initContainers'] ??= []);
    list.push({ name: change.container.name, resources: resourcesOf(change) });
  }
  return { type: 'strategic', body: nested(template.path, spec) };
}

/** For custom kinds, which have no strategic merge. It fails as a whole if a container has moved. */
export function jsonPatch(object: JsonObject, template: Pod, changes: readonly Change[]): Patch {
  const body = changes.flatMap((change) => {
    const container = containerPath(template, change.container);
    const resources = [...container, 'resources'];
    const add = (path: FieldPath, value: unknown): unknown => ({ op: 'add', path: jsonPointer(path), value });
    const bySide = Object.entries(resourcesOf(change)).map(([side, list]) =>
      valueAt(object, [...resources, side]) == null
        ? add([...resources, side], list)
        : add([...resources, side, DISK], list[DISK]),
    );
    return [
      { op: 'test', path: jsonPointer([...container, 'name']), value: change.container.name },
      ...(valueAt(object, resources) == null ? [add(resources, resourcesOf(change))] : bySide),
    ];
  });
  return { type: 'json', body };
}
