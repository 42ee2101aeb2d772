import { parseObjectReference } from '../../kube/object-reference.js';
import type { WorkloadKind } from '../../kube/workloads.js';
import { UserError } from '../../text/errors.js';
import { quote } from '../../text/escape.js';

/** What `why` is asked about. */
export interface WhyTarget {
  readonly kind: WorkloadKind;
  readonly name: string;
  /** Undefined for a node. */
  readonly namespace: string | undefined;
}

export const NODE_KIND: WorkloadKind = { group: '', kind: 'Node', resource: 'nodes', templates: [] };

/** A name with no kind is a pod's, as it is to `kubectl logs`. */
export function parseTarget(written: string, namespace: string, kinds: readonly WorkloadKind[]): WhyTarget {
  const text = written.includes('/') ? written.replace(/^no\//, 'node/') : `pod/${written}`;
  const reference = parseObjectReference(text, [NODE_KIND, ...kinds]);
  if (reference !== undefined) return { ...reference, namespace: reference.kind === NODE_KIND ? undefined : namespace };
  throw new UserError(
    `${quote(written)} is not a pod, a workload or a node; write POD, deploy/NAME or node/NAME, and give the namespace with -n`,
  );
}

// Generated names have no vowels, so that they spell no words.
const RANDOM = '[b-df-hj-np-tv-xz24-9]';
const POD_SUFFIXES: Readonly<Record<string, string>> = {
  Deployment: `${RANDOM}{6,10}-${RANDOM}{5}`,
  Rollout: `${RANDOM}{6,10}-${RANDOM}{5}`,
  StatefulSet: '\\d+',
  CronJob: `\\d{8}-(?:\\d+-)?${RANDOM}{5}`,
  Job: `(?:\\d+-)?${RANDOM}{5}`,
};

/** Whether a workload would give a pod this name. It is all that an Event keeps of a deleted pod's owner. */
export function wouldName({ kind: { kind }, name }: WhyTarget, pod: string): boolean {
  const suffix = new RegExp(`^${POD_SUFFIXES[kind] ?? `${RANDOM}{5}`}$`);
  return pod.startsWith(`${name}-`) && suffix.test(pod.slice(name.length + 1));
}
