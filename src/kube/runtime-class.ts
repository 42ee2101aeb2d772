import { asObject, type JsonObject } from './json.js';
import type { Quantity } from './quantity.js';
import { readQuantities } from './resources.js';
import { readTolerations, type Toleration } from './tolerations.js';

/** What a RuntimeClass adds to the pods that name it. */
export interface RuntimeClass {
  readonly overhead: ReadonlyMap<string, Quantity>;
  readonly tolerations: readonly Toleration[];
  readonly nodeSelector: JsonObject;
}

export function readRuntimeClass(object: JsonObject): RuntimeClass {
  const scheduling = asObject(object.scheduling);
  return {
    overhead: readQuantities(asObject(object.overhead)?.podFixed),
    tolerations: readTolerations(scheduling?.tolerations),
    nodeSelector: asObject(scheduling?.nodeSelector) ?? {},
  };
}
