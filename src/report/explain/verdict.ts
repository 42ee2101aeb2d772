import { tmpfsWrites, type TmpfsWrite } from '../../analysis/explain/tmpfs-writes.js';
import type { Outcome, Usage } from '../../kube/eviction.js';
import type { Footprint } from '../../kube/footprint.js';
import { describe, isCritical } from '../../kube/pod.js';
import { Quantity } from '../../kube/quantity.js';
import { DISK, readable } from '../../kube/resources.js';
import { printable } from '../../text/escape.js';
import { listOf } from '../../text/words.js';
import type { Style } from '../style.js';
import { checkSubject, paragraph, roomIn, size } from '../usage/layout.js';

function tmpfsSentence({ volume, wanted, size: mounted, result, memoryLimit }: TmpfsWrite): string {
  const limit = memoryLimit && readable(memoryLimit);
  if (result === 'out-of-memory') {
    return `Out of memory: files in ${describe(volume)} count toward a memory limit of ${limit ?? ''}, so the container that writes them is OOM-killed.`;
  }
  const capacity = mounted && readable(mounted);
  if (result === 'full') {
    return `Full: ${describe(volume)} holds ${capacity ?? ''}, and further writes fail with "No space left on device".`;
  }
  const charged = limit === undefined ? "the node's memory" : `a memory limit of ${limit}`;
  return `The ${size(wanted)} in ${describe(volume)} fits, and counts toward ${charged}, not toward disk.`;
}

function survivalSentence(footprint: Footprint, { checks }: Outcome, onDisk: bigint): string {
  if (isCritical(footprint.pod)) return 'No limit is enforced on a system-critical or static pod.';
  // A tmpfs never holds more than its sizeLimit, so that check cannot fail.
  const inMemory = new Set(footprint.pod.emptyDirs.filter(({ medium }) => medium === 'memory').map(({ name }) => name));
  const reachable = checks.filter(
    ({ scope, name = '', used }) => used > 0n && !(scope === 'emptyDir' && inMemory.has(name)),
  );
  const [tightest] = reachable.sort((first, second) => Number(roomIn(first) - roomIn(second)));
  const room =
    tightest === undefined
      ? 'No disk limit applies.'
      : `${size(roomIn(tightest))} is left before ${checkSubject(tightest)} reaches its limit of ${readable(tightest.limit)}.`;
  const request = footprint.total('requests', DISK).value ?? Quantity.ZERO;
  if (onDisk <= request.units) return room;
  return `${room} It is above its request of ${readable(request)}, so it is among the first to go if the node's disk fills.`;
}

/** The answer to a what-if, in the kubelet's own words where it evicts. */
export function verdictLines(footprint: Footprint, usage: Usage, outcome: Outcome, style: Style): string[] {
  const asked = (scope: string, bytesByName: ReadonlyMap<string, bigint>): string[] =>
    Array.from(bytesByName, ([name, bytes]) => `${readable(Quantity.ofBytes(bytes))} in ${scope} ${printable(name)}`);
  const disks = footprint.pod.emptyDirs.filter(({ medium }) => medium === 'disk');
  const onDisk = [...usage.containers.values(), ...disks.map(({ name }) => usage.emptyDirs.get(name) ?? 0n)];
  const total = onDisk.reduce((sum, bytes) => sum + bytes, 0n);
  const verdict =
    outcome.message === undefined
      ? paragraph(`Not evicted. ${survivalSentence(footprint, outcome, total)}`, '  ').map(style.green)
      : // Never wrapped, so that it can be searched for.
        [style.red(`  Evicted: ${printable(outcome.message)}`)];
  return [
    ...paragraph(`With ${listOf([...asked('container', usage.containers), ...asked('volume', usage.emptyDirs)])}`).map(
      style.bold,
    ),
    ...verdict,
    ...tmpfsWrites(footprint, usage.emptyDirs).flatMap((write) =>
      paragraph(tmpfsSentence(write), '  ').map((line) => (write.result === 'fits' ? line : style.red(line))),
    ),
  ];
}
