import type { Container, Pod } from './pod.js';
import { CPU, nonZero } from './resources.js';

export const CPU_PERIOD_MICROS = 100_000;
const SMALLEST_QUOTA_MICROS = 1000;
const SMALLEST_SHARES = 2;
const LARGEST_SHARES = 262_144;

interface CpuSettings {
  /** cgroup v1 `cpu.shares`. */
  readonly shares: number;
  /** cgroup v2 `cpu.weight` by the linear formula: pod cgroups, and containers under runc before 1.3.2. */
  readonly weight: number;
  /** cgroup v2 `cpu.weight` by the curved formula: containers under runc 1.3.2 and later, and recent crun. */
  readonly curvedWeight: number;
  /** Per period. Undefined where there is no limit. */
  readonly quotaMicros: number | undefined;
}

function curvedWeight(shares: number): number {
  if (shares <= SMALLEST_SHARES) return 1;
  if (shares >= LARGEST_SHARES) return 10_000;
  // The runtimes compute this one in floating point too.
  const log = Math.log2(shares);
  return Math.ceil(10 ** ((log * log + 125 * log) / 612 - 7 / 34));
}

/** Takes a pod that has had API defaulting. A container with no limit of its own gets the pod-level one. */
export function cpuSettings(pod: Pod, container: Container): CpuSettings {
  const limit = nonZero(container.limits.get(CPU)) ?? nonZero(pod.podLevel?.limits.get(CPU));
  const request = container.requests.get(CPU)?.quantity ?? limit;
  const shares = Math.min(LARGEST_SHARES, Math.max(SMALLEST_SHARES, Number(((request?.millis ?? 0n) * 1024n) / 1000n)));
  return {
    shares,
    weight: 1 + Math.floor(((shares - SMALLEST_SHARES) * 9999) / (LARGEST_SHARES - SMALLEST_SHARES)),
    curvedWeight: curvedWeight(shares),
    quotaMicros: limit && Math.max(SMALLEST_QUOTA_MICROS, Number((limit.millis * BigInt(CPU_PERIOD_MICROS)) / 1000n)),
  };
}
