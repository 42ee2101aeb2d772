// V8's defaults suit a program whose objects die young or never. Much of the monitor's heap lives for a round or two.
import { setFlagsFromString } from 'node:v8';

/** Call it before anything is listed. */
export function limitHeapGrowth(): void {
  // By default the heap may grow to four times what is live before it is collected.
  setFlagsFromString('--heap-growing-percent=15');
  // Otherwise V8 can take to allocating every kubelet's summary among the old objects.
  setFlagsFromString('--no-allocation-site-pretenuring');
}

/**
 * Each round leaves gaps in the heap's pages, and by default V8 compacts a page only once over half of it is free. This
 * makes that a fifth. Call it after the first lists, which it would make twice as slow.
 */
export function keepHeapCompact(): void {
  setFlagsFromString('--optimize-for-size');
}
