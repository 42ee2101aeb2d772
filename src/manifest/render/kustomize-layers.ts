import { asList, asObject, childOf, isObject, ownValue, valueAt, type FieldPath } from '../../kube/json.js';
import type { Document } from '../document.js';
import type { Definition } from '../origin.js';

/** A part of an object as a file has it: the whole base, a merge patch, or the value of one JSON Patch operation. */
export interface Layer {
  readonly document: Document;
  /** Where the part is in the document. */
  readonly root: FieldPath;
  /** Where the part goes in the object, as the steps of a JSON pointer. */
  readonly pointer: readonly string[];
  /** For a patch that is text in a kustomization, the entry that holds it. */
  readonly writtenAt?: Definition | undefined;
}

interface Match {
  readonly layer: Layer;
  readonly field: FieldPath;
  /** How many steps of the object's field the layer has, and the value that it has there. */
  readonly depth: number;
  readonly value: unknown;
  /** It replaces a part that holds the field, and so drops what earlier layers have there. */
  readonly replaces: boolean;
}

const isReplacing = (value: unknown): boolean => ownValue(value, '$patch') === 'replace';

/** Patches reorder lists, so an item is known by its name, or a toleration by its key. */
const labelOf = (item: unknown): unknown => ownValue(item, 'name') ?? ownValue(item, 'key');

function follow(layer: Layer, object: unknown, field: FieldPath): Match | undefined {
  const { pointer, root, document } = layer;
  let value = valueAt(document.value, root);
  const isPointed = (step: string, depth: number): boolean => {
    const isNewItem = depth === pointer.length - 1 && typeof field[depth] === 'number' && labelOf(value) !== undefined;
    return isNewItem
      ? labelOf(value) === labelOf(valueAt(object, field.slice(0, depth + 1)))
      : step === String(field[depth]);
  };
  if (pointer.length > field.length || !pointer.every(isPointed)) return undefined;
  const path = [...root];
  let depth = pointer.length;
  let replaces = pointer.length > 0;
  for (const step of field.slice(depth)) {
    replaces ||= isReplacing(value) || asList(value).some(isReplacing);
    const label = typeof step === 'number' ? labelOf(valueAt(object, field.slice(0, depth + 1))) : undefined;
    const own = label === undefined ? step : asList(value).findIndex((item) => labelOf(item) === label);
    if (childOf(value, own) === undefined) break;
    value = childOf(value, own);
    path.push(own);
    depth++;
  }
  return { layer, field: [...path, ...field.slice(depth)], depth, value, replaces };
}

/**
 * The last layer that gives the field the value that it has in the built object. For a field that no layer sets, the
 * first that has its container or volume. Undefined if something else set it, such as a replacement.
 */
export function findDefinition(
  layers: readonly Layer[],
  object: unknown,
  field: FieldPath,
): (Definition & { readonly layer: Layer }) | undefined {
  const built = valueAt(object, field) ?? null;
  const matches = layers.flatMap((layer) => follow(layer, object, field) ?? []);
  const setting = matches.filter(({ depth }) => depth === field.length);
  const itemDepth = field.findLastIndex((step) => typeof step === 'number') + 1;
  let found: Match | undefined;
  if (isObject(built) || Array.isArray(built)) found = setting[0];
  else if (built !== null || setting.length > 0) found = setting.findLast(({ value }) => value === built);
  else {
    const holders = matches.filter(({ depth }) => depth >= itemDepth);
    const wasApplied = ({ value, depth }: Match): boolean =>
      Object.keys(asObject(value) ?? {}).every(
        (key) => key === '$patch' || valueAt(object, [...field.slice(0, depth), key]) !== undefined,
      );
    found = holders.findLast((match) => match.replaces && wasApplied(match)) ?? holders[0];
  }
  return found && { layer: found.layer, document: found.layer.document, field: found.field };
}
