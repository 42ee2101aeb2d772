import { atMost } from '../kube/bytes.js';
import type { Pod } from '../kube/pod.js';
import { Quantity } from '../kube/quantity.js';
import { exact } from '../kube/resources.js';
import type { MeasuredUse } from '../usage/measured-use.js';
import { totalOf } from '../usage/peaks.js';
import { chargeToContainers, sizeFor } from '../usage/sizing.js';

/** What a pod's workload has used, as far as it concerns the containers and volumes that this pod has. In bytes. */
export class PodUse {
  private divided: ReadonlyMap<string, bigint> | undefined;

  constructor(
    private readonly pod: Pod,
    readonly measured: MeasuredUse,
    private readonly headroomPerMille: number,
  ) {}

  /** By container name: its own use, and that of the disk emptyDirs which it pays for. */
  get charged(): ReadonlyMap<string, bigint> {
    return (this.divided ??= this.divide());
  }

  get total(): bigint {
    // The parts may have peaked at different times.
    return atMost(totalOf(this.charged), this.measured.pod);
  }

  /** Whether `total` is above `bytes`. For most pods the workload's own peak says no. */
  exceeds(bytes: bigint): boolean {
    const peak = this.measured.pod;
    return (peak === undefined || peak > bytes) && this.total > bytes;
  }

  /** The request or limit to set for a peak. */
  sizeFor(peak: bigint): string {
    return exact(Quantity.ofBytes(sizeFor(peak, this.headroomPerMille)));
  }

  private divide(): ReadonlyMap<string, bigint> {
    const { containers, volumes } = this.measured;
    const diskVolumes = this.pod.emptyDirs
      .filter(({ medium, name }) => medium === 'disk' && volumes.get(name) !== undefined)
      .map(({ name }) => name);
    // The pod's peak may include a sidecar that is injected later, or be that of another template.
    return chargeToContainers(
      { containers: this.pod.containers, diskVolumes },
      { pod: undefined, containers, volumes },
    );
  }
}
