import { request as httpRequest, type Agent, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { createGunzip } from 'node:zlib';
import { asList, asObject, asString, isObject, valueAt, type JsonObject } from '../kube/json.js';
import { messageOf, UserError } from '../text/errors.js';
import { printable, quote, truncate } from '../text/escape.js';
import { ApiError } from './api-error.js';
import { KubeConfig, Watch } from './kubernetes-client.js';

/** Where the credentials come from. `kubectl` means its own search: $KUBECONFIG, then ~/.kube/config. */
type Credentials =
  | { readonly from: 'file'; readonly path: string; readonly context?: string | undefined }
  | { readonly from: 'kubectl'; readonly context?: string | undefined }
  | { readonly from: 'in-cluster' };

export interface CallOptions {
  readonly method?: 'GET' | 'PUT' | 'PATCH' | 'POST';
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** For the whole call, reply included. */
  readonly timeoutMs?: number;
}

interface Page {
  readonly items: readonly JsonObject[];
  readonly resourceVersion: string;
  /** How many items are still to come, where the API server says. */
  readonly remaining: number | undefined;
  /** Pass it as the query's `continue` to resume after this page. */
  readonly token: string | undefined;
}

/** Asks for names and labels alone, which keeps a list of namespaces small. */
export const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

const DEFAULT_TIMEOUT_MS = 30_000;
const PAGE_SIZE = 500;
// Each chunk is a trip to the thread pool, and the default of 16 kB makes hundreds for a page of pods.
const GUNZIP_CHUNK_BYTES = 256 * 1024;
// Load balancers drop idle connections without a word, and a call on such a one would hang.
const IDLE_CONNECTION_MS = 5000;

function loadConfig(credentials: Credentials): KubeConfig {
  const config = new KubeConfig();
  if (credentials.from === 'in-cluster') {
    if (process.env.KUBERNETES_SERVICE_HOST === undefined) {
      throw new UserError(
        '--in-cluster needs to run in a pod (KUBERNETES_SERVICE_HOST is not set); use --kubeconfig FILE',
      );
    }
    config.loadFromCluster();
    return config;
  }
  const source =
    credentials.from === 'file' ? `the kubeconfig ${printable(credentials.path)}` : 'the default kubeconfig';
  try {
    if (credentials.from === 'file') config.loadFromFile(credentials.path);
    else config.loadFromDefault();
  } catch (error) {
    // The library trips over a file that has none of a kubeconfig's keys.
    if (error instanceof TypeError) throw new UserError(`cannot read ${source}: it is empty, or is no kubeconfig`);
    // A YAML error goes on to quote the file, which holds credentials.
    throw new UserError(`cannot read ${source}: ${printable(messageOf(error).split('\n', 1).join(''))}`);
  }
  if (credentials.context !== undefined) config.setCurrentContext(credentials.context);
  // With nothing configured, the library makes up a cluster at localhost:8080.
  if (config.getCurrentContext() === 'loaded-context' && credentials.from === 'kubectl') {
    throw new UserError('no kubeconfig was found; pass --kubeconfig FILE or set KUBECONFIG');
  }
  if (config.getCurrentCluster() === null) {
    const names = config.getContexts().map(({ name }) => quote(name));
    const wanted = config.getCurrentContext()
      ? `context ${quote(config.getCurrentContext())} with a cluster`
      : 'current context';
    throw new UserError(`${source} has no ${wanted}; its contexts are: ${names.join(', ') || 'none'}`);
  }
  return config;
}

async function readReply(response: IncomingMessage): Promise<unknown> {
  const gunzip =
    response.headers['content-encoding'] === 'gzip' ? createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES }) : undefined;
  if (gunzip !== undefined) response.on('error', (error) => gunzip.destroy(error)).pipe(gunzip);
  const chunks: Buffer[] = [];
  for await (const chunk of gunzip ?? response) chunks.push(chunk as Buffer);
  const text = Buffer.concat(chunks).toString();
  const status = response.statusCode ?? 0;
  if (status >= 200 && status < 300) return JSON.parse(text);
  let reply: unknown;
  try {
    reply = JSON.parse(text);
  } catch {
    // Proxies and kubelets answer in plain text.
  }
  const message = asString(valueAt(reply, ['message'])) ?? text;
  throw new ApiError(status, printable(truncate(message.trim() || `HTTP ${status}`, 500)), reply);
}

/**
 * Calls to one API server. The client library supplies credentials, TLS and watches. Replies are read as plain JSON:
 * its generated classes cost several times the parsing, and drop fields that they do not know.
 */
export class Connection {
  readonly server: string;
  /** The namespace of the kubeconfig's context, if it has one. */
  readonly namespace: string | undefined;
  private readonly config: KubeConfig;
  private agent: { readonly value: Agent; readonly identity: string } | undefined;

  constructor(credentials: Credentials) {
    this.config = loadConfig(credentials);
    this.server = this.config.getCurrentCluster()?.server.replace(/\/$/, '') ?? '';
    this.namespace = this.config.getContextObject(this.config.getCurrentContext())?.namespace;
  }

  /** Throws an ApiError: with the HTTP status, or with 0 if the server could not be reached in time. */
  async call(path: string, options: CallOptions = {}): Promise<JsonObject> {
    const { method = 'GET', query = {}, body, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      const url = new URL(this.server + path);
      for (const [key, value] of Object.entries(query))
        if (value !== undefined) url.searchParams.set(key, String(value));
      const settings = await this.requestOptions({
        'user-agent': 'ephemeral-guard',
        accept: options.accept ?? 'application/json',
        'accept-encoding': 'gzip',
        ...(body !== undefined && { 'content-type': options.contentType ?? 'application/json' }),
      });
      const send = url.protocol === 'http:' ? httpRequest : httpsRequest;
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        send(url, { ...settings, method, signal }, resolve)
          .on('error', reject)
          .end(body === undefined ? undefined : JSON.stringify(body));
      });
      return asObject(await readReply(response)) ?? {};
    } catch (error) {
      if (error instanceof ApiError) throw error;
      const reason = signal.aborted ? `no answer within ${timeoutMs / 1000} s` : messageOf(error);
      throw new ApiError(0, printable(`cannot reach ${this.server}: ${reason}`));
    }
  }

  /** A list, a page at a time. The next page is fetched while the caller works on this one. */
  async *pages(path: string, options: CallOptions = {}): AsyncGenerator<Page> {
    const fetchPage = (token = options.query?.continue): Promise<JsonObject> => {
      const page = this.call(path, { ...options, query: { limit: PAGE_SIZE, ...options.query, continue: token } });
      // The caller may stop early, and the failure of a page that nobody waits for is no crash.
      page.catch(() => undefined);
      return page;
    };
    for (let next: Promise<JsonObject> | undefined = fetchPage(); next !== undefined;) {
      const list: JsonObject = await next;
      // A proxy's own reply must not pass for an empty list.
      if (!('items' in list)) throw new ApiError(0, printable(`${this.server} did not answer with a list`));
      const metadata = asObject(list.metadata) ?? {};
      const token = asString(metadata.continue);
      next = token === undefined || token === '' ? undefined : fetchPage(token);
      yield {
        items: asList(list.items).filter(isObject),
        resourceVersion: asString(metadata.resourceVersion) ?? '',
        remaining: typeof metadata.remainingItemCount === 'number' ? metadata.remainingItemCount : undefined,
        token,
      };
    }
  }

  watcher(): Watch {
    return new Watch(this.config);
  }

  /** Asked for on every call, since tokens rotate. The agent is kept while the TLS identity stays, to reuse connections. */
  private async requestOptions(headers: Record<string, string>): Promise<RequestOptions> {
    const options: RequestOptions = { headers, timeout: IDLE_CONNECTION_MS };
    await this.config.applyToHTTPSOptions(options);
    const identity = JSON.stringify(
      [options.ca, options.cert].map((pem) => (pem as Buffer | string | undefined)?.toString()),
    );
    if (this.agent?.identity !== identity) {
      this.agent = { value: Object.assign(options.agent as Agent, { keepAlive: true }), identity };
    }
    return { ...options, agent: this.agent.value };
  }
}
