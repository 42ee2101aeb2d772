import { withoutClaimedVolumes } from '../kube/claim-templates.js';
import { asCreated, NO_SURROUNDINGS, type Surroundings } from '../kube/defaulting.js';
import { Footprint } from '../kube/footprint.js';
import { identityOf, type Identity } from '../kube/identity.js';
import type { JsonObject } from '../kube/json.js';
import type { Problem } from '../kube/pod.js';
import { readPod } from '../kube/read-pod.js';
import { judgeWithDefaults, type JudgedPod } from './defaults/apply.js';
import { patchFor, type PatchOperation } from './defaults/patch.js';
import { judge, type Finding } from './findings.js';
import type { NamespaceLabels } from './modes.js';
import type { Policy } from './policy.js';

/** What will still happen to the pods before they exist. */
export interface Creation {
  readonly surroundings: Surroundings;
  readonly addsDefaults: boolean;
}

/** For a Pod that has been through admission: it is judged as it is. */
export const ALREADY_CREATED: Creation = { surroundings: NO_SURROUNDINGS, addsDefaults: false };

/** A namespace that pods are about to be created in. */
interface Destination {
  readonly namespace: string;
  readonly labels: NamespaceLabels;
  readonly surroundings: Surroundings;
}

/** With `forcesDefaults`, as if the namespace had defaults enabled. An excluded one never gets them. */
export function creationIn(
  { namespace, labels, surroundings }: Destination,
  policy: Policy,
  forcesDefaults = false,
): Creation {
  return {
    surroundings,
    addsDefaults: (forcesDefaults || policy.addsDefaultsFor(labels)) && !policy.excludes(namespace),
  };
}

export interface Circumstances {
  readonly policy: Policy;
  readonly namespace: string;
  readonly creation: Creation;
  /** Milliseconds since the epoch. */
  readonly now: number;
}

export interface Evaluation {
  readonly identity: Identity;
  /** One for each pod spec in the object; none for a kind that the policy does not know. */
  readonly pods: readonly JudgedPod[];
  readonly findings: readonly Finding[];
  /** What the API server would refuse in the fields that we read. */
  readonly problems: readonly Problem[];
}

/**
 * The one way from an object to its findings, for the webhook and every command. Modes and excluded namespaces are
 * the caller's concern. Pass `identity` where the object does not say what it is, as in the items of a list.
 */
export function evaluateObject(
  object: JsonObject,
  { policy, namespace, creation, now }: Circumstances,
  identity: Identity = identityOf(object),
): Evaluation {
  const judged = { identity, object, policy: policy.in(namespace), now };
  const pods = policy.catalog.podSpecs(identity, object).map(({ spec, path }): JudgedPod => {
    const pod = withoutClaimedVolumes(readPod(spec, path), identity, object);
    const footprint = new Footprint(asCreated(pod, creation.surroundings));
    if (creation.addsDefaults) return judgeWithDefaults(footprint, judged, creation.surroundings.limitRanges);
    return { footprint, findings: judge(footprint, judged) };
  });
  const only = pods.length === 1 ? pods[0] : undefined;
  return {
    identity,
    pods,
    findings: only?.findings ?? pods.flatMap(({ findings }) => findings),
    problems: only?.footprint.pod.problems ?? pods.flatMap(({ footprint }) => footprint.pod.problems),
  };
}

/** Whether the pods have this finding too. One about the workload itself, such as its TTL, denies no pod. */
export function isAboutPods({ field }: Finding, { pods }: Evaluation): boolean {
  return pods.some(({ footprint }) => footprint.pod.path.every((step, depth) => field[depth] === step));
}

/** The JSON Patch that adds the defaults which an evaluation of `object` counted on. Empty for an invalid object. */
export function patchOf(object: JsonObject, { pods, problems }: Evaluation): PatchOperation[] {
  return problems.length > 0 ? [] : pods.flatMap(({ footprint }) => patchFor(object, footprint.pod));
}
