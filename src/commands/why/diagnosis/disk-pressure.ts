import { atLeast } from '../../../kube/bytes.js';
import { reserveFor, usableBytes } from '../../../kube/usable-disk.js';
import { size } from '../../../report/layout.js';
import { needsReserve } from '../../../snapshot/node-risk.js';
import { printable } from '../../../text/escape.js';
import { firstFew, listOf } from '../../../text/words.js';
import { countsInodes, MEASURING_MS, tippedBy, topShares } from '../../../usage/disk-account.js';
import { writtenSize } from '../../../usage/sizing.js';
import type { DiskEvidence } from '../disk-evidence.js';
import { nodeNameOf, type EvictionReport } from '../eviction-report.js';
import { isNode } from '../target.js';
import { amountsOf, inodeCount, ourCommand, podName } from '../words.js';
import type { Diagnosis } from './diagnosis.js';
import { askAdminText, overRequestDiagnosis, subjectOf } from './over-request.js';

const MAX_NAMED_SUSPECTS = 2;
const ASK_AGAIN = 'Ask again in three minutes.';

const nodesCommand = (report: EvictionReport): string => ourCommand(report.snapshot, 'nodes', nodeNameOf(report));

function suspectsText(report: EvictionReport, { suspects }: DiskEvidence): string {
  if (suspects === undefined) return askAdminText(report);
  if (suspects.length === 0) {
    return "No pod was found with a writable hostPath or local volume there, so look at the system's logs and files.";
  }
  const named = firstFew(
    suspects,
    MAX_NAMED_SUSPECTS,
    ({ namespace, name, paths }) => `${printable(listOf(paths))} (pod ${podName(namespace, name)} can write there)`,
  );
  return `Look first at ${named}.`;
}

function inodesDiagnosis(report: EvictionReport, disk: DiskEvidence | undefined): Diagnosis {
  const noRequest = 'No request or limit counts inodes.';
  if (disk === undefined) {
    const fix = `Find what keeps so many small files. ${noRequest}`;
    return { kind: 'inodes', cause: 'The disk held too many files.', fix, next: nodesCommand(report) };
  }
  const { worst, pods, unmeasured = 0n } = disk.account;
  const other = worst.other - unmeasured;
  if (unmeasured > atLeast(worst.pods, worst.images, other))
    return { ...unmeasuredDiagnosis(report, disk), kind: 'inodes' };
  const [pod] = topShares(pods, 'used', 1);
  const share = (amount: bigint): string => `${inodeCount(amount)} of the disk's ${inodeCount(worst.capacity)} inodes`;
  if (pod !== undefined && worst.pods >= atLeast(worst.images, other)) {
    const cause = `${subjectOf(report, pod)} ${pod.isInferred === true ? 'may have held' : 'held'} ${share(pod.used)}.`;
    const fix = `Have it keep fewer files, or move them to a volume of their own. ${noRequest}`;
    return { kind: 'inodes', cause, fix: pod.name === undefined ? `${fix} ${askAdminText(report)}` : fix };
  }
  if (worst.images > other) {
    const fix = `Use images with fewer files, or give the node a filesystem with more inodes. ${noRequest}`;
    return { kind: 'inodes', cause: `Images held ${share(worst.images)}.`, fix };
  }
  const cause = `hostPath volumes and the system held ${share(other)}.`;
  return { kind: 'inodes', cause, fix: `Remove files from the node. ${suspectsText(report, disk)}` };
}

/** hostPath volumes and the system, or the images. The scheduler reserves nothing for either. */
function unchargedDiagnosis(
  report: EvictionReport,
  disk: DiskEvidence,
  part: 'other' | 'images',
  bytes: bigint,
): Diagnosis {
  const share = `${size(bytes)} of its ${size(disk.account.worst.capacity)} disk ${disk.source === 'kubelet' ? 'is now' : 'was'}`;
  if (part === 'other') {
    return {
      kind: 'uncharged',
      cause: `${share} charged to no pod: hostPath volumes and the system.`,
      fix: `Free that space, which no request can do. ${suspectsText(report, disk)}`,
    };
  }
  return {
    kind: 'images',
    cause: `${share} taken by images.`,
    fix: "Lower the kubelet's imageGCHighThresholdPercent and imageGCLowThresholdPercent, so that unused images go sooner. If all are in use, the node needs a larger disk.",
    next: disk.source === 'usage' ? undefined : nodesCommand(report),
  };
}

/** For space that came too late for the kubelet to measure whether a pod wrote it. */
function unmeasuredDiagnosis(report: EvictionReport, disk: DiskEvidence): Diagnosis {
  const { account, suspects = [] } = disk;
  const amount = amountsOf(account)(account.unmeasured ?? 0n) + (countsInodes(account) ? ' inodes' : '');
  const alsoSuspects = suspects.length > 0 ? ` It could also be on the node itself. ${suspectsText(report, disk)}` : '';
  if (account.wasDeleted === true) {
    return {
      kind: 'unknown',
      cause: `${amount} was written just before, and was gone before the kubelet measured whose it was. It could have been any pod on the node.`,
      fix: `Look for a pod that writes that much within a minute or two, and have it request the space.${alsoSuspects}`,
    };
  }
  const { before, worst, unmeasured = 0n } = account;
  const wasThereBefore = before.time < worst.time && 2n * (worst.other - before.other) < unmeasured;
  if (wasThereBefore && disk.suspects?.length !== 0 && !countsInodes(account)) {
    const likely = unchargedDiagnosis(report, disk, 'other', worst.other);
    const doubt = `That is likely, but not certain: ${amount} of it was new enough to be a pod's that the kubelet had not measured yet.`;
    return { ...likely, cause: `${likely.cause} ${doubt}` };
  }
  if (report.snapshot.now - worst.time < MEASURING_MS) {
    return {
      kind: 'unknown',
      cause: `It is too soon to tell. ${amount} was written just before, and the kubelet has not yet measured whose it is.`,
      fix: ASK_AGAIN + alsoSuspects,
    };
  }
  return {
    kind: 'unknown',
    cause: `${amount} was written just before, and the monitor's readings ended before the kubelet had measured whose it was.`,
    fix: `See whether it is still on the node.${alsoSuspects}`,
    next: disk.source === 'usage' ? undefined : nodesCommand(report),
  };
}

/** The monitor stores an eviction at the end of its next round. */
function awaitsMonitor({ explained, snapshot }: EvictionReport): boolean {
  return explained !== undefined && !snapshot.histories.isEmpty && snapshot.now - explained.time < MEASURING_MS;
}

/** From the kubelet's message alone, which can blame a pod that the monitor's record would clear. */
function unrecordedDiagnosis(report: EvictionReport): Diagnosis {
  if (awaitsMonitor(report)) {
    const cause = 'It is too soon to tell. The monitor has not yet recorded what filled the disk.';
    return { kind: 'unknown', cause, fix: ASK_AGAIN };
  }
  const { explained, disk, snapshot, target } = report;
  const { used = 0n, request, shortage } = explained ?? {};
  const unrequested = used - (request ?? 0n);
  const missing = (shortage?.threshold ?? 0n) - (shortage?.available ?? 0n);
  // The node would have had room if this pod had kept to its request.
  if (explained !== undefined && request !== undefined && missing > 0n && unrequested >= missing) {
    const { namespace, pod: name, workload } = explained;
    const own = overRequestDiagnosis(report, { namespace, name, workload, used, unrequested, grown: 0n });
    return { ...own, cause: `${own.cause} What else filled the node was not recorded.` };
  }
  const recorded = snapshot.histories.isEmpty ? ' The monitor would have recorded it.' : '';
  return {
    kind: 'unknown',
    cause: `What filled the disk was not recorded, and the kubelet's message does not put it down to ${isNode(target) ? 'the evicted' : 'this'} pod.${recorded}`,
    fix:
      disk === undefined && !isNode(target)
        ? `Find what fills the node. ${askAdminText(report)}`
        : 'See what is growing on the node.',
    next: disk === undefined ? undefined : nodesCommand(report),
  };
}

function diskSizeDiagnosis({ snapshot }: EvictionReport, { account }: DiskEvidence): Diagnosis {
  const { worst, threshold, unmeasured = 0n } = account;
  // Version 0.2.0 did not record it. By default it is all but the nodefs threshold of 10%.
  const { allocatable = (worst.capacity * 9n) / 10n } = account;
  const usable = usableBytes({ ...worst, other: worst.other - unmeasured }, threshold);
  const cause = `Its pods kept to their requests, or nearly. They can use only ${size(usable)} of the ${size(worst.capacity)} disk`;
  if (!needsReserve(Number(allocatable), Number(usable), Number(worst.capacity))) {
    return { kind: 'disk-size', cause: `${cause}.`, fix: 'Give the node a larger disk.' };
  }
  return {
    kind: 'disk-size',
    cause: `${cause}, but the scheduler hands out ${size(allocatable)}.`,
    fix: `Reserve ${writtenSize(reserveFor(allocatable, usable))} of it, with the chart's reserve or the kubelet's systemReserved. Fewer pods then fit, unless the disk is made larger. The next command gives the setting for each pool.`,
    next: ourCommand(snapshot, 'status'),
  };
}

/**
 * A node runs short only through use that the scheduler reserved nothing for: what is charged to no pod, the images, and
 * what pods use above their requests. The cause is the one of those that outweighs the others.
 */
export function pressureDiagnosis(report: EvictionReport): Diagnosis {
  const { disk, explained } = report;
  if (disk === undefined ? explained?.shortage?.resource === 'inodes' : countsInodes(disk.account)) {
    return inodesDiagnosis(report, disk);
  }
  if (disk === undefined) return unrecordedDiagnosis(report);
  const { account } = disk;
  const { worst, threshold, unrequested, unmeasured = 0n, pods } = account;
  const other = worst.other - unmeasured;
  const part = other >= worst.images ? 'other' : 'images';
  const partBytes = atLeast(other, worst.images);
  // Every node has a system and images. They are to blame only where they are unusually large, or have just grown.
  const isLarge = 4n * partBytes >= worst.capacity;
  const tipped = tippedBy(account);
  const grown = tipped.grown - (part === 'other' ? unmeasured : 0n);
  const hasTipped = disk.source !== 'kubelet' && tipped.by === part && grown > atLeast(unrequested, unmeasured);
  if (hasTipped || (isLarge && partBytes > atLeast(2n * unrequested, unmeasured))) {
    return unchargedDiagnosis(report, disk, part, partBytes);
  }
  if (unmeasured > atLeast(unrequested, worst.pods / 10n)) return unmeasuredDiagnosis(report, disk);
  if (disk.source === 'kubelet' && worst.free >= threshold) return unrecordedDiagnosis(report);
  const [furthest] = topShares(pods, 'unrequested', 1);
  // Pods that are within a tenth of their requests only show that the scheduler handed out too much.
  if (
    furthest !== undefined &&
    unrequested >= atLeast(threshold - worst.free, worst.capacity / 100n, worst.pods / 10n)
  ) {
    return overRequestDiagnosis(report, furthest);
  }
  return isLarge ? unchargedDiagnosis(report, disk, part, partBytes) : diskSizeDiagnosis(report, disk);
}
