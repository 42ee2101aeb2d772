import type { Footprint } from './footprint.js';
import { isCritical, type Container } from './pod.js';
import { NANO, type Quantity } from './quantity.js';
import { DISK, nonZero } from './resources.js';
import { kubernetesVersion } from './version.js';

/** The limits at which the kubelet evicts a pod, in the order that it checks them. A critical pod has none. */
interface EvictionLimits {
  readonly emptyDirs: ReadonlyMap<string, Quantity>;
  readonly pod: Quantity | undefined;
  readonly containers: ReadonlyMap<string, Quantity>;
}

/** Bytes in use, by name. A container's figure is its writable layer plus its logs. */
export interface Usage {
  readonly containers: ReadonlyMap<string, bigint>;
  readonly emptyDirs: ReadonlyMap<string, bigint>;
}

/** One comparison that the kubelet makes. */
export interface EvictionCheck {
  readonly scope: 'emptyDir' | 'pod' | 'container';
  readonly name: string | undefined;
  readonly limit: Quantity;
  readonly used: bigint;
  readonly exceeded: boolean;
}

export interface Outcome {
  readonly evicted: boolean;
  /** The kubelet's own words. */
  readonly message: string | undefined;
  readonly checks: readonly EvictionCheck[];
}

// A started container's layer and /etc/hosts take a disk block at the very least, so a pod never uses nothing.
const SMALLEST_POD_BYTES = 4096n;

/** `kubeletMinor` is the 34 of 1.34. */
export function hasOwnLimitChecked({ role }: Container, kubeletMinor: number): boolean {
  return role === 'app' || (role === 'sidecar' && kubernetesVersion(kubeletMinor).checksSidecarLimits);
}

export function evictionLimits(footprint: Footprint, kubeletMinor: number): EvictionLimits {
  const emptyDirs = new Map<string, Quantity>();
  const containers = new Map<string, Quantity>();
  if (isCritical(footprint.pod)) return { emptyDirs, pod: undefined, containers };
  for (const volume of footprint.pod.emptyDirs) {
    const limit = nonZero(volume.sizeLimit);
    if (limit !== undefined) emptyDirs.set(volume.name, limit);
  }
  for (const container of footprint.pod.containers) {
    const limit = nonZero(container.limits.get(DISK));
    if (limit !== undefined && hasOwnLimitChecked(container, kubeletMinor)) containers.set(container.name, limit);
  }
  return { emptyDirs, pod: footprint.enforcedLimit(DISK), containers };
}

function messageFor({ scope, name = '', limit }: EvictionCheck): string {
  if (scope === 'emptyDir') return `Usage of EmptyDir volume "${name}" exceeds the limit "${limit.toString()}".`;
  if (scope === 'container')
    return `Container ${name} exceeded its local ephemeral storage limit "${limit.toString()}".`;
  return `Pod ephemeral local storage usage exceeds the total limit of containers ${limit.toString()}.`;
}

/** What the kubelet does to a pod that tries to write this much. */
export function playUsage(footprint: Footprint, usage: Usage, kubeletMinor: number): Outcome {
  const limits = evictionLimits(footprint, kubeletMinor);
  const checks: EvictionCheck[] = [];
  const check = (
    scope: EvictionCheck['scope'],
    name: string | undefined,
    limit: Quantity | undefined,
    used: bigint,
  ): void => {
    if (limit !== undefined) checks.push({ scope, name, limit, used, exceeded: used * NANO > limit.nanos });
  };

  let podBytes = 0n;
  for (const volume of footprint.pod.emptyDirs) {
    const wanted = usage.emptyDirs.get(volume.name) ?? 0n;
    // A full tmpfs refuses writes, so it never holds more than its size.
    const size = volume.medium === 'memory' ? footprint.tmpfsSize(volume) : undefined;
    const used = size !== undefined && wanted * NANO > size.nanos ? size.nanos / NANO : wanted;
    if (volume.medium === 'disk') podBytes += used;
    check('emptyDir', volume.name, limits.emptyDirs.get(volume.name), used);
  }
  for (const bytes of usage.containers.values()) podBytes += bytes;
  check('pod', undefined, limits.pod, podBytes > SMALLEST_POD_BYTES ? podBytes : SMALLEST_POD_BYTES);
  for (const [name, limit] of limits.containers) check('container', name, limit, usage.containers.get(name) ?? 0n);

  const first = checks.find(({ exceeded }) => exceeded);
  return { evicted: first !== undefined, message: first && messageFor(first), checks };
}
