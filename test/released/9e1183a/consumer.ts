import { defaultsPatch, evaluate, footprints, loadPolicyFile, parsePolicy, UserError } from 'ephemeral-guard';
import type { Finding, Footprint, Options, PatchOperation, Policy, Problem, RuleName } from 'ephemeral-guard';
import type { Severity, Verdict } from 'ephemeral-guard';

const policy: Policy = parsePolicy('mode: warn', 'name');
export const loading: Promise<Policy> = loadPolicyFile('policy.yaml');
export const settings: [string, string, boolean] = [policy.mode, policy.workloads, policy.excludes('kube-system')];
const options: Options = { policy, namespace: 'shop', defaults: true, cluster: [{}], now: new Date() };

const { judged, findings, problems }: Verdict = evaluate({}, options);
export const verdict: [boolean, Finding[], Problem[]] = [judged, findings, problems];
export const texts = ({ path, message, fix }: Problem): string[] => [path, message, fix];
export const details = (found: Finding): [RuleName, Severity, string | null, string | null, Problem] => [
  found.rule,
  found.severity,
  found.subject,
  found.resource,
  found,
];
export const severities: Severity[] = ['error', 'warning'];
export const rules: RuleName[] = [
  'ephemeral-storage-request',
  'memory-emptydir-size-limit',
  'init-dominates-limit',
  'init-dominates-request',
  'partial-ephemeral-storage-limit',
  'implausible-size',
  'emptydir-medium',
  'emptydir-exceeds-limit',
  'tmpfs-exceeds-memory',
  'log-budget',
  'tolerates-disk-pressure',
  'maximum-size',
  'ephemeral-storage-limit',
  'disk-emptydir-size-limit',
  'emptydir-exceeds-request',
  'cpu-memory-resources',
  'job-ttl',
];
// @ts-expect-error RuleName is a closed list.
export const unknownRule: RuleName = 'no-such-rule';

export const patch: PatchOperation[] = defaultsPatch({}, { policy });
export const step = ({ op, path, value }: PatchOperation): ['add', string, unknown] => [op, path, value];
export const all: Footprint[] = footprints({}, options);
export const sizes = (pod: Footprint): (string | null | undefined)[] => [
  ...[pod.kind, pod.namespace, pod.name, pod.path, pod.qosClass, pod.requests.cpu, pod.limits.cpu, pod.tmpfs.shm],
  ...[pod.eviction.pod, pod.eviction.containers.app, pod.eviction.emptyDirs.work, pod.outcome?.message],
  ...[pod.containers[0]?.requests.cpu?.origin, pod.emptyDirs[0]?.sizeLimit?.value, pod.podLevel?.limits.cpu?.value],
  ...[pod.totals.memory.request.setBy, pod.totals.cpu.enforcedLimit],
];
export const more = (pod: Footprint): [boolean, number | undefined] => [pod.critical, pod.cpu.app?.shares];
export const failure: Error = new UserError('message');
