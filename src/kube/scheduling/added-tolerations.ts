import type { Toleration } from '../tolerations.js';

const exists = (condition: string, effect: string): Toleration => ({
  key: `node.kubernetes.io/${condition}`,
  operator: 'Exists',
  value: '',
  effect,
});

const OUTAGES = [exists('not-ready', 'NoExecute'), exists('unreachable', 'NoExecute')];
const PRESSURES = ['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'];

/** What the DaemonSet controller gives each of its pods. */
export function daemonTolerations(hostNetwork: boolean): Toleration[] {
  const conditions = hostNetwork ? [...PRESSURES, 'network-unavailable'] : PRESSURES;
  return [...OUTAGES, ...conditions.map((condition) => exists(condition, 'NoSchedule'))];
}

/** What the API server gives a pod with these tolerations. One that names the key is enough, even if it does not match. */
export function defaultTolerations(own: readonly Toleration[]): Toleration[] {
  return OUTAGES.filter(
    (outage) => !own.some(({ key, effect }) => [outage.key, ''].includes(key) && [outage.effect, ''].includes(effect)),
  );
}
