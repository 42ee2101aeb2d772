import type { WorkloadKind } from './workloads.js';

/** `deploy/web`, with its kind looked up. */
export interface ObjectReference {
  readonly kind: WorkloadKind;
  readonly name: string;
}

export const POD_KIND: WorkloadKind = { group: '', kind: 'Pod', resource: 'pods', templates: [] };

/** By `resource.group`. */
const SHORT_NAMES = new Map([
  ['pods.', 'po'],
  ['replicationcontrollers.', 'rc'],
  ['deployments.apps', 'deploy'],
  ['replicasets.apps', 'rs'],
  ['statefulsets.apps', 'sts'],
  ['daemonsets.apps', 'ds'],
  ['cronjobs.batch', 'cj'],
  ['rollouts.argoproj.io', 'ro'],
  ['services.serving.knative.dev', 'ksvc'],
  ['scaledjobs.keda.sh', 'sj'],
  ['leaderworkersets.leaderworkerset.x-k8s.io', 'lws'],
  ['deploymentconfigs.apps.openshift.io', 'dc'],
]);

const REFERENCE = /^([A-Za-z][A-Za-z\d]*)(?:\.(v\d[a-z\d]*))?(?:\.([a-z\d.-]*))?\/([a-z\d](?:[a-z\d.-]*[a-z\d])?)$/;

/** Takes kubectl's spellings: the kind, its plural or its short name, in any case, with or without version and group. */
export function parseObjectReference(text: string, kinds: readonly WorkloadKind[]): ObjectReference | undefined {
  const [, written, , group, name] = REFERENCE.exec(text) ?? [];
  if (written === undefined || name === undefined) return undefined;
  const word = written.toLowerCase();
  // To kubectl these are the core Service, which has no pods.
  if (group === undefined && /^services?$/.test(word)) return undefined;
  const kind = [POD_KIND, ...kinds].find(
    (each) =>
      (group === undefined || group === each.group) &&
      [each.kind.toLowerCase(), each.resource, SHORT_NAMES.get(`${each.resource}.${each.group}`)].includes(word),
  );
  return kind && { kind, name };
}
