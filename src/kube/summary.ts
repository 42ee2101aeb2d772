import { atLeast, atMost } from './bytes.js';
import { asList, asString, isObject, valueAt, type FieldPath, type JsonObject } from './json.js';

/** One of a node's filesystems. Some report no inodes. */
export interface Filesystem {
  readonly capacityBytes: bigint;
  readonly availableBytes: bigint;
  readonly inodes: bigint | undefined;
  readonly inodesFree: bigint | undefined;
}

/** Where images and writable layers are: both on nodefs, both on imagefs, or only the images on imagefs. */
export type DiskLayout = 'single' | 'image-disk' | 'split-image';

interface ContainerStats {
  readonly layer: bigint | undefined;
  readonly logs: bigint | undefined;
}

/** Bytes in use. What the kubelet gave no value for is undefined or absent: some storage drivers report no layers. */
export interface PodStats {
  readonly namespace?: string | undefined;
  readonly containers: ReadonlyMap<string, ContainerStats>;
  /** Every volume that the kubelet has measured, whether or not it counts as ephemeral storage. */
  readonly volumes: ReadonlyMap<string, bigint>;
  /** The kubelet's own total, which it holds against the pod's limit. */
  readonly total: bigint | undefined;
}

/** What we use of a kubelet's `/stats/summary`. */
export interface Summary {
  readonly nodeFs: Filesystem | undefined;
  readonly imageFs: Filesystem | undefined;
  readonly layout: DiskLayout;
  readonly memoryWorkingSet: bigint | undefined;
  readonly cpuNanoCores: bigint | undefined;
  /** By pod UID. */
  readonly pods: ReadonlyMap<string, PodStats>;
}

function countAt(root: unknown, ...path: FieldPath): bigint | undefined {
  const value = valueAt(root, path);
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 ? BigInt(value) : undefined;
}

/** A pebibyte. No node has such a disk, so a larger use is a fault, such as a subtraction that wrapped around. */
export const LARGEST_USE = 1n << 50n;

/** A use above the size of the disk that holds it is a fault, and counts as unmeasured. */
function usedBy(stats: unknown, largest = LARGEST_USE): bigint | undefined {
  const bytes = countAt(stats, 'usedBytes');
  return bytes !== undefined && bytes <= atMost(largest, LARGEST_USE) ? bytes : undefined;
}

function readFilesystem(stats: unknown): Filesystem | undefined {
  const capacityBytes = countAt(stats, 'capacityBytes');
  const availableBytes = countAt(stats, 'availableBytes');
  if (capacityBytes === undefined || capacityBytes === 0n || availableBytes === undefined) return undefined;
  return { capacityBytes, availableBytes, inodes: countAt(stats, 'inodes'), inodesFree: countAt(stats, 'inodesFree') };
}

/** The reply names no devices, and free space is read at different moments, so only the sizes can tell. */
function isSameDevice(first: Filesystem | undefined, second: Filesystem | undefined): boolean {
  return first === undefined || second === undefined || first.capacityBytes === second.capacityBytes;
}

function byName<Value>(list: unknown, read: (entry: JsonObject) => Value | undefined): Map<string, Value> {
  const values = new Map<string, Value>();
  for (const entry of asList(list).filter(isObject)) {
    const value = read(entry);
    if (value !== undefined) values.set(asString(entry.name) ?? '', value);
  }
  return values;
}

function readPodStats(pod: JsonObject, disks: bigint | undefined): PodStats {
  return {
    namespace: asString(valueAt(pod, ['podRef', 'namespace'])),
    containers: byName(pod.containers, (container) => ({
      layer: usedBy(container.rootfs, disks),
      logs: usedBy(container.logs, disks),
    })),
    volumes: byName(pod.volume, (volume) => usedBy(volume, disks && atLeast(disks, countAt(volume, 'capacityBytes')))),
    total: usedBy(pod['ephemeral-storage'], disks),
  };
}

/** Undefined if the reply is no summary at all. Any single value may be missing, as it is while a pod starts. */
export function readSummary({ node, pods }: JsonObject): Summary | undefined {
  if (!isObject(node)) return undefined;
  const nodeFs = readFilesystem(node.fs);
  const imageFs = readFilesystem(valueAt(node, ['runtime', 'imageFs']));
  const containerFs = readFilesystem(valueAt(node, ['runtime', 'containerFs']));
  const listed = asList(pods).filter(isObject);
  const disks = nodeFs && nodeFs.capacityBytes + (isSameDevice(nodeFs, imageFs) ? 0n : (imageFs?.capacityBytes ?? 0n));
  return {
    nodeFs,
    imageFs,
    layout: isSameDevice(nodeFs, imageFs)
      ? 'single'
      : isSameDevice(imageFs, containerFs)
        ? 'image-disk'
        : 'split-image',
    memoryWorkingSet: countAt(node, 'memory', 'workingSetBytes'),
    cpuNanoCores: countAt(node, 'cpu', 'usageNanoCores'),
    pods: new Map(listed.map((pod) => [asString(valueAt(pod, ['podRef', 'uid'])) ?? '', readPodStats(pod, disks)])),
  };
}
