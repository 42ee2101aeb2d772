import { setTimeout as sleep } from 'node:timers/promises';
import { isNamespaceName } from '../kube/identity.js';
import { ClusterState, type NamespaceState } from '../policy/cluster-state.js';
import { UserError } from '../text/errors.js';
import { Cache, type CacheOptions } from './cache.js';
import { METADATA_ONLY, type Connection } from './connection.js';
import { readVersion } from './read-state.js';

// Leaves a second of the webhook's three for the verdict to get back.
const LIVE_READ_TIMEOUT_MS = 2000;
const MOST_LIVE_READS = 64;
const VERSION_RETRY_MS = 1000;
const VERSION_REFRESH_MS = 300_000;

/** What admission needs to know of the cluster, from memory. */
export class CachedCluster {
  readonly caches: readonly Cache[];
  readonly state = new ClusterState();
  private readonly liveReads = new Map<string, Promise<void>>();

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
      cache('/api/v1', 'namespaces', { store: this.state.namespaces, accept: METADATA_ONLY }),
      cache('/api/v1', 'limitranges', { store: this.state.limitRanges }),
      cache('/apis/node.k8s.io/v1', 'runtimeclasses', { store: this.state.runtimeClasses }),
    ];
  }

  start(stop: AbortSignal): void {
    for (const cache of this.caches) void cache.run(stop);
    void this.followVersion(stop);
  }

  /** A pod can reach us before the watch event of its brand-new namespace does. Then we ask, once. */
  in(namespace: string): NamespaceState | Promise<NamespaceState> {
    if (this.state.namespaces.get(namespace) !== undefined) return this.state.in(namespace);
    return (this.liveReads.get(namespace) ?? this.readLive(namespace)).then(() => this.state.in(namespace));
  }

  get unread(): string | undefined {
    return this.caches.find(({ confirmedAt }) => confirmedAt === undefined)?.resource;
  }

  /** The control plane can be upgraded while we run. */
  private async followVersion(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      this.state.version = (await readVersion(this.connection)) ?? this.state.version;
      const pause = this.state.version === undefined ? VERSION_RETRY_MS : VERSION_REFRESH_MS;
      await sleep(pause, undefined, { signal: stop }).catch(() => undefined);
    }
  }

  private readLive(namespace: string): Promise<void> {
    if (!isNamespaceName(namespace)) throw new UserError('the request names no valid namespace');
    if (this.liveReads.size >= MOST_LIVE_READS) throw new UserError('too many unknown namespaces are being looked up');
    const { namespaces } = this.state;
    const read = this.connection
      .call(`/api/v1/namespaces/${namespace}`, { timeoutMs: LIVE_READ_TIMEOUT_MS })
      .then((object) => {
        // If the watch has delivered it meanwhile, the watch knows better.
        if (namespaces.get(namespace) === undefined) namespaces.put(object);
      })
      .finally(() => this.liveReads.delete(namespace));
    this.liveReads.set(namespace, read);
    return read;
  }
}
