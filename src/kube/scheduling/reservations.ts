import type { JsonObject } from '../json.js';
import { nodeOccupiedBy, POD_COUNT, reservedBy, type Node } from '../node.js';
import { NANO, Quantity } from '../quantity.js';
import { CPU } from '../resources.js';

const MILLI = NANO / 1000n;

/** The scheduler counts whole millicores and whole bytes, rounding each pod's total up. */
export function asCounted(quantity: Quantity, resource: string): Quantity {
  return new Quantity(resource === CPU ? quantity.millis * MILLI : quantity.units * NANO, quantity.format);
}

/** What the pods that exist hold on each node. */
export class Reservations {
  private readonly byNode = new Map<string, Map<string, Quantity>>();

  add(pod: JsonObject): void {
    const name = nodeOccupiedBy(pod);
    if (name === undefined) return;
    const held = this.byNode.get(name) ?? new Map<string, Quantity>();
    this.byNode.set(name, held);
    for (const [resource, quantity] of reservedBy(pod).set(POD_COUNT, new Quantity(NANO, 'decimal'))) {
      held.set(resource, asCounted(quantity, resource).plus(held.get(resource) ?? Quantity.ZERO));
    }
  }

  /** Never below zero, though a node can be overcommitted. */
  free(node: Node, resource: string): Quantity {
    const allocatable = asCounted(node.allocatable.get(resource) ?? Quantity.ZERO, resource);
    const held = this.byNode.get(node.name)?.get(resource) ?? Quantity.ZERO;
    return held.exceeds(allocatable) ? Quantity.ZERO : allocatable.minus(held);
  }
}
