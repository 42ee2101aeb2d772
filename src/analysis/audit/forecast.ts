import type { Surroundings } from '../../kube/defaulting.js';
import type { Identity } from '../../kube/identity.js';
import type { JsonObject } from '../../kube/json.js';
import { DISK } from '../../kube/resources.js';
import { findingKey, type Finding } from '../../policy/findings.js';
import { NO_LABELS, type NamespaceLabels } from '../../policy/modes.js';
import { evaluateObject, type Evaluation } from '../../policy/pipeline.js';
import type { Policy } from '../../policy/policy.js';

/** What an audit knows before it sees the first workload. */
export interface Setting {
  readonly policy: Policy;
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** Of each namespace that could be read. */
  readonly labels: ReadonlyMap<string, NamespaceLabels>;
  readonly surroundings: (namespace: string) => Surroundings;
}

/** What the next pods made from an object will be like. */
interface Forecast {
  /** With the namespace as it is. */
  readonly next: Evaluation;
  /** The keys of the findings that would be left if defaults were enabled. */
  readonly leftByDefaults: ReadonlySet<string>;
  /** What our defaults add to one pod's ephemeral-storage request. */
  readonly addedBytes: bigint;
}

/** One finding of one workload or group of pods, before those of an owner are merged. */
export interface Sighting {
  readonly finding: Finding;
  /** The running pods that have it. */
  pods: number;
  /** Whether new pods will have it. */
  recurs: boolean;
  recursWithDefaults: boolean;
}

export const requestedBytes = ({ pods }: Evaluation): bigint =>
  pods[0]?.footprint.total('requests', DISK).value?.units ?? 0n;

export function forecast(
  object: JsonObject,
  identity: Identity,
  setting: Setting,
  surroundings: Surroundings,
): Forecast {
  const { policy, now, labels } = setting;
  const namespace = identity.namespace ?? '';
  const evaluate = (addsDefaults: boolean): Evaluation =>
    evaluateObject(object, { policy, namespace, now, creation: { surroundings, addsDefaults } }, identity);
  const [without, withDefaults] = [evaluate(false), evaluate(true)];
  return {
    next: policy.addsDefaultsFor(labels.get(namespace) ?? NO_LABELS) ? withDefaults : without,
    leftByDefaults: new Set(withDefaults.findings.map(findingKey)),
    addedBytes: requestedBytes(withDefaults) - requestedBytes(without),
  };
}
