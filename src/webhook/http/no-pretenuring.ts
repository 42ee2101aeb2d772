import { setFlagsFromString } from 'node:v8';

/**
 * When a burst of dense bodies makes the requests of a batch outlive a collection, V8 decides to allocate all later
 * ones as old objects. The server would then be a third slower until it restarts. NODE_OPTIONS cannot hold this flag.
 */
export function turnOffPretenuring(): void {
  setFlagsFromString('--no-allocation-site-pretenuring');
}
