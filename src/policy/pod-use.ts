import { atMost } from '../kube/bytes.js';
import type { Pod } from '../kube/pod.js';
import { Quantity } from '../kube/quantity.js';
import { exact } from '../kube/resources.js';
import type { MeasuredUse } from './usage/measured-use.js';
import { totalOf } from './usage/peaks.js';
import { chargeToContainers, sizeFor } from './usage/sizing.js';

/** What a pod's workload has used, as far as it concerns the containers and volumes that this pod has. In bytes. */
export interface PodUse extends MeasuredUse {
  /** By container name: its own use, and that of the disk emptyDirs which it pays for. */
  readonly charged: ReadonlyMap<string, bigint>;
  readonly total: bigint;
  /** The request or limit to set for a peak. */
  readonly sizeFor: (peak: bigint) => string;
}

export function podUse({ containers, emptyDirs }: Pod, use: MeasuredUse, headroomPerMille: number): PodUse {
  const diskVolumes = emptyDirs.filter(({ medium }) => medium === 'disk').map(({ name }) => name);
  // The pod's peak may include a sidecar that is injected later, or be that of another template.
  const measured = diskVolumes.filter((name) => use.volumes.has(name));
  const charged = chargeToContainers({ containers, diskVolumes: measured }, { ...use, pod: undefined });
  return {
    ...use,
    charged,
    // The parts may have peaked at different times.
    total: atMost(totalOf(charged), use.pod),
    sizeFor: (peak) => exact(Quantity.ofBytes(sizeFor(peak, headroomPerMille))),
  };
}
