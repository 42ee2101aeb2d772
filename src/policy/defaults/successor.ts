import { asList, asObject, isObject, ownValue, valueAt, type JsonObject } from '../../kube/json.js';
import type { Container } from '../../kube/pod.js';
import { readPod } from '../../kube/read-pod.js';
import { DISK } from '../../kube/resources.js';
import { asDefaulted, readDefaulted } from './annotation.js';

function withoutOurRequest(container: JsonObject, read: Container | undefined, metadata: unknown): JsonObject {
  const request = read?.requests.get(DISK);
  const ours = read && request && asDefaulted(readDefaulted(metadata), read, request);
  if (ours === undefined) return container;
  const { [DISK]: given, ...others } = asObject(valueAt(container, ['resources', 'requests'])) ?? {};
  const requests = ours.raisedFrom === undefined ? others : { ...others, [DISK]: ours.raisedFrom.canonical() };
  return given === undefined ? container : { ...container, resources: { ...asObject(container.resources), requests } };
}

/** A stored Pod as its controller would send it again: with no node, and without the requests that we gave it. */
export function successorOf(pod: JsonObject): JsonObject {
  const spec = { ...asObject(pod.spec), nodeName: undefined };
  if (readDefaulted(pod.metadata).size === 0) return { ...pod, spec };
  const { containers } = readPod(spec, ['spec']);
  const stripped = (key: string): JsonObject[] =>
    asList(ownValue(spec, key))
      .filter(isObject)
      .map((each) =>
        withoutOurRequest(
          each,
          containers.find(({ name }) => name === each.name),
          pod.metadata,
        ),
      );
  return { ...pod, spec: { ...spec, containers: stripped('containers'), initContainers: stripped('initContainers') } };
}
