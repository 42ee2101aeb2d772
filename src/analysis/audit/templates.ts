import { currentRevision, isRetired, type Revision } from '../../kube/activity.js';
import type { Identity } from '../../kube/identity.js';
import { asNumber, valueAt, type JsonObject } from '../../kube/json.js';
import type { Pod } from '../../kube/pod.js';
import { findingKey, type Finding } from '../../policy/findings.js';
import { isAboutPods } from '../../policy/pipeline.js';
import { forecast, type Setting, type Sighting } from './forecast.js';

/** What is kept of a workload. */
export interface EvaluatedWorkload {
  readonly identity: Identity;
  /** Whether it will make no more pods. */
  readonly retired: boolean;
  readonly revision: Revision | undefined;
  /** The containers and emptyDirs in its templates. Any others in its pods were injected. */
  readonly subjects: readonly string[];
  readonly sightings: readonly Sighting[];
  /** Findings about the object itself, or in a template that no controller uses. They never deny a pod. */
  readonly harmless: readonly Finding[];
  /** The pods that it wants, where it has one template and a fixed number. */
  readonly replicas: number;
  /** What our defaults add to each one's ephemeral-storage request. */
  readonly addedBytes: bigint;
}

export const subjectKey = (kind: Finding['subjectKind'], name: string | undefined): string =>
  `${kind ?? ''}/${name ?? ''}`;

export const subjectsOf = ({ containers, emptyDirs }: Pod): string[] => [
  ...containers.map(({ name }) => subjectKey('container', name)),
  ...emptyDirs.map(({ name }) => subjectKey('volume', name)),
];

const NOTHING = { revision: undefined, subjects: [], sightings: [], harmless: [], replicas: 0, addedBytes: 0n };

export function evaluateWorkload(object: JsonObject, identity: Identity, setting: Setting): EvaluatedWorkload {
  const retired = isRetired(object, identity);
  // Most ReplicaSets of a cluster end here.
  if (retired && identity.controller !== undefined) return { ...NOTHING, identity, retired };

  const namespace = setting.cluster.in(identity.namespace ?? '');
  const { next, leftByDefaults, addedBytes } = forecast(object, identity, setting, namespace);
  const pods = next.pods.map(({ footprint }) => footprint.pod);
  const inPods = next.findings.filter((finding) => isAboutPods(finding, next));
  const inObject = next.findings.filter((finding) => !isAboutPods(finding, next));
  // A finished Job's template no longer matters, but its lack of a TTL does.
  if (retired) return { ...NOTHING, identity, retired, harmless: inObject };
  if (identity.group === '' && identity.kind === 'PodTemplate') {
    return { ...NOTHING, identity, retired, harmless: next.findings };
  }
  return {
    identity,
    retired,
    revision: currentRevision(object, identity),
    subjects: pods.flatMap(subjectsOf),
    sightings: inPods.map((finding) => ({
      finding,
      pods: 0,
      recurs: true,
      recursWithDefaults: leftByDefaults.has(findingKey(finding)),
    })),
    harmless: inObject,
    replicas: pods.length === 1 ? (asNumber(valueAt(object, ['spec', 'replicas'])) ?? 0) : 0,
    addedBytes,
  };
}
