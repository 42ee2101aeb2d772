import { asList, asString, isObject, valueAt, type JsonObject } from '../../../kube/json.js';
import { paragraph } from '../../../report/layout.js';
import type { Style } from '../../../report/style.js';
import { quote } from '../../../text/escape.js';
import { firstFew } from '../../../text/words.js';
import type { ExplainSubject } from '../subject.js';

const NAMES_SHOWN = 4;

const mountsOf = (container: JsonObject): JsonObject[] => asList(container.volumeMounts).filter(isObject);
const isAtSharedMemory = ({ mountPath }: JsonObject): boolean => /^\/dev(?:\/shm)?\/?$/.test(asString(mountPath) ?? '');
const namesOf = (named: readonly JsonObject[]): string =>
  firstFew(named, NAMES_SHOWN, ({ name }) => quote(asString(name) ?? ''));

/** The places that a pod can write to and that none of its sizes describes. */
export function uncountedLines({ spec }: ExplainSubject, style: Style): string[] {
  const containers = [...asList(spec.initContainers), ...asList(spec.containers)].filter(isObject);
  // With hostIPC the containers share the node's /dev/shm.
  const withUsualShm = spec.hostIPC === true ? [] : containers.filter((each) => !mountsOf(each).some(isAtSharedMemory));
  const written = containers.flatMap(mountsOf).filter(({ readOnly }) => readOnly !== true);
  const hostPaths = asList(spec.volumes)
    .filter(isObject)
    .filter((volume) => valueAt(volume, ['hostPath']) != null && written.some(({ name }) => name === volume.name));
  const sentences = [
    withUsualShm.length > 0 &&
      `/dev/shm holds 64Mi in container ${namesOf(withUsualShm)}, where no volume is mounted on it. For more, mount a Memory emptyDir there.`,
    hostPaths.length > 0 &&
      `What is written to the hostPath volume ${namesOf(hostPaths)} counts toward no limit or request, but it can fill the node.`,
  ].filter((sentence) => sentence !== false);
  if (sentences.length === 0) return [];
  return [style.bold('Other places to write'), ...sentences.flatMap((sentence) => paragraph(sentence, '  '))];
}
