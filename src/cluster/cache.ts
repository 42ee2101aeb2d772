import { setTimeout as sleep } from 'node:timers/promises';
import { asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { messageOf } from '../text/errors.js';
import type { Connection } from './connection.js';

/** Keeps what it needs of each object, and lets the rest go. */
export interface Store {
  /** Starts a full list. Nothing changes for readers until `commit`. */
  rebuild(): { add(object: JsonObject): void; commit(): void };
  put(object: JsonObject): void;
  remove(object: JsonObject): void;
}

export interface CacheOptions {
  readonly resource: string;
  readonly path: string;
  readonly accept?: string;
  /** Selectors, for both the list and the watch. */
  readonly query?: Readonly<Record<string, string>>;
  readonly store: Store;
  /** Called when contact is lost, with the reason, and when it is back, with none. */
  readonly onContact: (failure: string | undefined) => void;
}

// The API server is asked to end each watch after this long. One that outlives that is dead, however open it looks.
const WATCH_SECONDS = 20;
const WATCH_GRACE_MS = 5000;
const PAGE_TIMEOUT_MS = 15_000;
const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

/**
 * A supervised list and watch. The library's own informer stops for good on an error, never notices a silent
 * connection and keeps every object whole, so we drive its Watch ourselves.
 */
export class Cache {
  /** When the API server last confirmed that we are up to date. Undefined until the first list is in. */
  confirmedAt: number | undefined;
  private resourceVersion: string | undefined;
  private failing = false;

  constructor(
    private readonly connection: Connection,
    private readonly options: CacheOptions,
  ) {}

  get resource(): string {
    return this.options.resource;
  }

  /** Runs until `stop` is aborted, and never rejects. */
  async run(stop: AbortSignal): Promise<void> {
    let pause = SHORTEST_PAUSE_MS;
    while (!stop.aborted) {
      try {
        const startedAt = performance.now();
        await this.watch(this.resourceVersion ?? (await this.list()), stop);
        pause = SHORTEST_PAUSE_MS;
        // Between two watches we are blind to a new label, so only one that ended at once is worth a pause.
        if (performance.now() - startedAt > SHORTEST_PAUSE_MS) continue;
      } catch (error) {
        // A fresh list is right whatever went wrong, a restored etcd included.
        this.resourceVersion = undefined;
        pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
        if (!this.failing) this.options.onContact(messageOf(error));
        this.failing = true;
      }
      await sleep(pause * (0.5 + Math.random() / 2), undefined, { signal: stop }).catch(() => undefined);
    }
  }

  private async list(): Promise<string> {
    const { path, accept, query, store } = this.options;
    const next = store.rebuild();
    let resourceVersion = '';
    for await (const page of this.connection.pages(path, { accept, query, timeoutMs: PAGE_TIMEOUT_MS })) {
      for (const item of page.items) next.add(item);
      ({ resourceVersion } = page);
    }
    next.commit();
    this.confirmedAt = Date.now();
    return (this.resourceVersion = resourceVersion);
  }

  private confirm(): void {
    this.confirmedAt = Date.now();
    if (this.failing) this.options.onContact(undefined);
    this.failing = false;
  }

  private onEvent(type: string, object: JsonObject): void {
    if (type === 'DELETED') this.options.store.remove(object);
    else if (type !== 'BOOKMARK') this.options.store.put(object);
    this.resourceVersion = asString(valueAt(object, ['metadata', 'resourceVersion'])) ?? this.resourceVersion;
    this.confirm();
  }

  private async watch(resourceVersion: string, stop: AbortSignal): Promise<void> {
    let opening: Promise<AbortController> | undefined;
    let timer: NodeJS.Timeout | undefined;
    let onStop = (): void => undefined;
    let open = true;
    try {
      await new Promise<void>((resolve, reject) => {
        const silence = `the watch on ${this.resource} went silent`;
        timer = setTimeout(() => reject(new Error(silence)), WATCH_SECONDS * 1000 + WATCH_GRACE_MS);
        onStop = (): void => resolve();
        stop.addEventListener('abort', onStop);
        const onEvent = (type: string, event: unknown): void => {
          if (!open) return;
          const object = asObject(event) ?? {};
          if (type !== 'ERROR') this.onEvent(type, object);
          // 410 only says that our place in the history is too old.
          else if (object.code === 410) this.resourceVersion = undefined;
          else reject(new Error(asString(object.message) ?? 'the watch failed'));
        };
        const onEnd = (error: unknown): void => {
          if (error == null) resolve();
          else reject(new Error(`cannot watch ${this.resource}: ${messageOf(error)}`));
        };
        const query = {
          ...this.options.query,
          resourceVersion,
          allowWatchBookmarks: true,
          timeoutSeconds: WATCH_SECONDS,
        };
        opening = this.connection.watcher().watch(this.options.path, query, onEvent, onEnd);
        opening.then(({ signal }) => {
          if (open && !signal.aborted) this.confirm();
        }, reject);
      });
    } finally {
      open = false;
      clearTimeout(timer);
      stop.removeEventListener('abort', onStop);
      opening?.then((controller) => controller.abort()).catch(() => undefined);
    }
  }
}
