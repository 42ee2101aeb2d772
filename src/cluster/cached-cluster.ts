import type { Surroundings } from '../kube/defaulting.js';
import { readRuntimeClass } from '../kube/runtime-class.js';
import { readNamespaceLabels, type NamespaceLabels } from '../policy/modes.js';
import { UserError } from '../text/errors.js';
import { Cache, type CacheOptions } from './cache.js';
import { METADATA_ONLY, type Connection } from './connection.js';
import { LimitRangeStore, NamedStore } from './stores.js';

// Leaves a second of the webhook's three for the verdict to get back.
const LIVE_READ_TIMEOUT_MS = 2000;
const MOST_LIVE_READS = 64;

/** What admission needs to know of the cluster, from memory. */
export class CachedCluster {
  readonly caches: readonly Cache[];
  private readonly namespaces = new NamedStore(readNamespaceLabels);
  private readonly runtimeClasses = new NamedStore(readRuntimeClass);
  private readonly limitRanges = new LimitRangeStore();
  private readonly liveReads = new Map<string, Promise<NamespaceLabels>>();

  constructor(
    private readonly connection: Connection,
    onContact: (resource: string, failure: string | undefined) => void,
  ) {
    const cache = (base: string, resource: string, rest: Pick<CacheOptions, 'store' | 'accept'>): Cache =>
      new Cache(connection, {
        resource,
        path: `${base}/${resource}`,
        onContact: (failure) => onContact(resource, failure),
        ...rest,
      });
    this.caches = [
      cache('/api/v1', 'namespaces', { store: this.namespaces, accept: METADATA_ONLY }),
      cache('/api/v1', 'limitranges', { store: this.limitRanges }),
      cache('/apis/node.k8s.io/v1', 'runtimeclasses', { store: this.runtimeClasses }),
    ];
  }

  start(stop: AbortSignal): void {
    for (const cache of this.caches) void cache.run(stop);
  }

  /** A pod can reach us before the watch event of its brand-new namespace does. Then we ask, once. */
  labelsOf(namespace: string): NamespaceLabels | Promise<NamespaceLabels> {
    return this.namespaces.get(namespace) ?? this.liveReads.get(namespace) ?? this.readLive(namespace);
  }

  surroundingsOf(namespace: string): Surroundings {
    const unread = this.caches.find(({ confirmedAt }) => confirmedAt === undefined);
    if (unread !== undefined) throw new UserError(`the cluster's ${unread.resource} have not been read yet`);
    return { limitRanges: this.limitRanges.in(namespace), runtimeClass: (name) => this.runtimeClasses.get(name) };
  }

  private readLive(namespace: string): Promise<NamespaceLabels> {
    if (!/^[a-z0-9-]{1,63}$/.test(namespace)) throw new UserError('the request names no valid namespace');
    if (this.liveReads.size >= MOST_LIVE_READS) throw new UserError('too many unknown namespaces are being looked up');
    const read = this.connection
      .call(`/api/v1/namespaces/${namespace}`, { timeoutMs: LIVE_READ_TIMEOUT_MS })
      .then((object) => {
        // If the watch has delivered it meanwhile, the watch knows better.
        if (this.namespaces.get(namespace) === undefined) this.namespaces.put(object);
        return readNamespaceLabels(object);
      })
      .finally(() => this.liveReads.delete(namespace));
    this.liveReads.set(namespace, read);
    return read;
  }
}
