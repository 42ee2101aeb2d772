import { isRunning } from '../activity.js';
import { asCreated } from '../defaulting.js';
import { asObject, type JsonObject } from '../json.js';
import { POD_COUNT, type Node } from '../node.js';
import { NANO, Quantity } from '../quantity.js';
import { readPod } from '../read-pod.js';
import { isReservePod } from '../reserve.js';
import { asResized } from '../resize.js';
import { CORE_RESOURCES, CPU, DISK } from '../resources.js';
import { podTotal, podTotals } from '../totals.js';

const MILLI = NANO / 1000n;

/** The scheduler counts whole millicores and whole bytes, rounding each pod's total up. */
export function asCounted(quantity: Quantity, resource: string): Quantity {
  return new Quantity(resource === CPU ? quantity.millis * MILLI : quantity.units * NANO, quantity.format);
}

const isRunningReserve = (pod: JsonObject): boolean => isReservePod(pod) && isRunning(pod);

function addTo(totals: Map<string, Quantity>, resource: string, more: Quantity): void {
  totals.set(resource, (totals.get(resource) ?? Quantity.ZERO).plus(more));
}

/** The sums over one node's pods. A pod that is being resized counts with what it still holds, as in the scheduler. */
export class Commitments {
  pods = 0;
  /** The disk that a running reserve pod holds. It is taken off allocatable, and is not part of `requested`. */
  reserve = Quantity.ZERO;
  readonly requested = new Map<string, Quantity>();
  readonly limited = new Map<string, Quantity>();

  add(object: JsonObject): void {
    // A pod from a file may not have had API defaulting, and a stored one is not changed by it.
    const pod = asResized(asCreated(readPod(asObject(object.spec) ?? {}, ['spec'])), object);
    this.pods++;
    for (const [resource, request] of podTotals(pod, 'requests')) {
      if (resource === DISK && isRunningReserve(object)) this.reserve = this.reserve.plus(request);
      else addTo(this.requested, resource, asCounted(request, resource));
    }
    for (const resource of CORE_RESOURCES) {
      const { value } = podTotal(pod, 'limits', resource);
      if (value !== undefined) addTo(this.limited, resource, value);
    }
  }

  /** What the node offers to pods, less the reserve. Undefined if it does not offer the resource. */
  allocatable(node: Node, resource: string): Quantity | undefined {
    const offered = node.allocatable.get(resource);
    if (resource !== DISK || offered === undefined || this.reserve.isZero) return offered;
    return offered.exceeds(this.reserve) ? offered.minus(this.reserve) : Quantity.ZERO;
  }

  /** What new pods can request. It is never below zero, though a node can be overcommitted. */
  free(node: Node, resource: string): Quantity {
    const allocatable = asCounted(this.allocatable(node, resource) ?? Quantity.ZERO, resource);
    const held =
      resource === POD_COUNT
        ? new Quantity(BigInt(this.pods) * NANO, 'decimal')
        : (this.requested.get(resource) ?? Quantity.ZERO);
    return held.exceeds(allocatable) ? Quantity.ZERO : allocatable.minus(held);
  }
}
