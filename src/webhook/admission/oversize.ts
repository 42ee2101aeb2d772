import { asList, type JsonObject } from '../../kube/json.js';
import type { Policy } from '../../policy/policy.js';
import type { AdmissionRequest } from './review.js';

// More than etcd can store in one pod. Judging takes up to a kilobyte for each, however short it is as JSON.
const MOST_ENTRIES = 200_000;

export const OVERSIZE = `the object has more than ${MOST_ENTRIES} containers, volumes and tolerations, too many to judge`;

function entriesIn(spec: JsonObject): number {
  const { containers, initContainers, volumes, tolerations } = spec;
  return (
    1 + asList(containers).length + asList(initContainers).length + asList(volumes).length + asList(tolerations).length
  );
}

export function isOversize({ identity, object, oldObject }: AdmissionRequest, { catalog }: Policy): boolean {
  const isOver = (version: JsonObject): boolean =>
    catalog.podSpecs(identity, version).reduce((total, { spec }) => total + entriesIn(spec), 0) > MOST_ENTRIES;
  return isOver(object) || (oldObject !== undefined && isOver(oldObject));
}
