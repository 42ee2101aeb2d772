import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { printable, truncate } from '../text/escape.js';
import { ApiError } from './api-error.js';

// Each chunk is a trip to the thread pool, and the default of 16 kB makes hundreds for a page of pods.
const GUNZIP_CHUNK_BYTES = 256 * 1024;
// A proxy that asks for hours must not blind a watch for that long.
const LONGEST_RETRY_AFTER_MS = 60_000;

function bodyOf(response: IncomingMessage): Readable {
  if (response.headers['content-encoding'] !== 'gzip') return response;
  // A failure of either stream reaches whoever reads the result.
  return pipeline(response, createGunzip({ chunkSize: GUNZIP_CHUNK_BYTES }), () => undefined);
}

/** Undefined, and the rest is dropped, once there are more than `maxBytes`. */
export async function readBytes(response: IncomingMessage, maxBytes = Infinity): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of bodyOf(response) as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function parseObject(json: Buffer | string = ''): JsonObject {
  try {
    return asObject(JSON.parse(json.toString())) ?? {};
  } catch {
    // The parser's own message quotes the text, which can hold a pod's env or a Secret.
    throw new SyntaxError('the reply is not valid JSON');
  }
}

/** Retry-After holds seconds or a date. As in client-go, it counts only with a 429 or a 5xx. */
function retryAfterMs({ statusCode = 0, headers }: IncomingMessage): number | undefined {
  const asked = headers['retry-after'] ?? '';
  const wait = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.parse(headers.date ?? '');
  if (Number.isNaN(wait) || (statusCode !== 429 && statusCode < 500)) return undefined;
  return Math.max(0, Math.min(wait, LONGEST_RETRY_AFTER_MS));
}

/** Undefined for a success, whose body is left unread. */
export async function failureOf(response: IncomingMessage): Promise<ApiError | undefined> {
  const status = response.statusCode ?? 0;
  if (status >= 200 && status < 300) return undefined;
  const text = (await readBytes(response))?.toString() ?? '';
  let reply: unknown;
  try {
    reply = JSON.parse(text);
  } catch {
    // Proxies and kubelets answer in plain text.
  }
  const message = (asString(valueAt(reply, ['message'])) ?? text).trim() || `HTTP ${status}`;
  return new ApiError(status, printable(truncate(message, 500)), reply, retryAfterMs(response));
}

/** Throws an ApiError for a status other than 2xx. */
export async function readJson(response: IncomingMessage): Promise<JsonObject> {
  const failure = await failureOf(response);
  if (failure !== undefined) throw failure;
  return parseObject(await readBytes(response));
}

/** The objects of a stream that has one on each line, as a watch does. */
export async function* readJsonLines(response: IncomingMessage): AsyncGenerator<JsonObject> {
  let unfinished = '';
  for await (const chunk of bodyOf(response).setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + (lines[0] ?? '');
    unfinished = lines.pop() ?? '';
    for (const line of lines) if (line !== '') yield parseObject(line);
  }
}
