import { diskOf, type DiskParts, type NodeDisk } from './disk-parts.js';
import type { DiskSignal } from './disk-signals.js';

/** A signal that has a threshold, and how far it is from evicting pods. */
export interface SignalRoom extends DiskSignal {
  readonly room: bigint;
  /** Its disk's parts, in bytes or inodes like the signal. */
  readonly parts: DiskParts;
  /** An estimate of what the kubelet frees by removing unused images, which it tries before it evicts a pod. */
  readonly removable: bigint;
}

/** A signal is near its threshold when less than this share of the capacity is left after image clean-up. */
export const NEAR_ROOM_SHARE = 0.05;

/** What is left after image clean-up, as a share of the capacity. */
export const roomShare = ({ room, removable, capacity }: SignalRoom): number =>
  Number(room + removable) / Number(capacity);

/** Sorted with the least room first. `unusedShare` gives the share of a disk's images that can be removed. */
export function signalRooms(
  signals: readonly DiskSignal[],
  disks: readonly NodeDisk[],
  unusedShare: (imageBytes: bigint) => number,
): SignalRoom[] {
  const share = unusedShare(diskOf(disks, 'imagefs')?.bytes.images ?? 0n);
  return signals
    .flatMap(({ name, filesystem, unit, capacity, free, thresholds, room }) => {
      const parts = diskOf(disks, filesystem)?.[unit];
      if (room === undefined || parts === undefined) return [];
      const unused = BigInt(Math.floor(Number(parts.images) * share));
      // The estimate is too rough to count on for a small amount.
      const removable = unused * 100n < parts.capacity ? 0n : unused;
      // No spread: V8 would make a hidden class for each, in every round of the monitor.
      return [{ name, filesystem, unit, capacity, free, thresholds, room, parts, removable }];
    })
    .sort((first, second) => roomShare(first) - roomShare(second));
}
