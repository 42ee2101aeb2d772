import { asList, asObject, asString, valueAt, type JsonObject } from '../kube/json.js';
import { hasStatus } from './api-error.js';
import { Cache } from './cache.js';
import type { Connection } from './connection.js';

/** One object, as the collection that holds it and its name. */
export interface ObjectAddress {
  readonly collection: string;
  readonly name: string;
}

const TIMEOUT_MS = 10_000;
const WEBHOOK_RESOURCES = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'];

const decode = (value: unknown): string => Buffer.from(asString(value) ?? '', 'base64').toString();
const encode = (text: string): string => Buffer.from(text).toString('base64');

export const secretAddress = (namespace: string, name: string): ObjectAddress => ({
  collection: `/api/v1/namespaces/${namespace}/secrets`,
  name,
});

export const webhookConfigurationAddresses = (name: string): ObjectAddress[] =>
  WEBHOOK_RESOURCES.map((resource) => ({ collection: `/apis/admissionregistration.k8s.io/v1/${resource}`, name }));

/** Calls `onChange` whenever the object may have changed, come or gone. Its failures show when the object is read. */
export function followObject(
  connection: Connection,
  { collection, name }: ObjectAddress,
  onChange: () => void,
  stop: AbortSignal,
): void {
  const ignore = (): void => undefined;
  const store = { put: onChange, remove: onChange, rebuild: () => ({ add: ignore, commit: onChange }) };
  // RBAC allows a list or a watch by name only with this selector.
  const query = { fieldSelector: `metadata.name=${name}` };
  void new Cache(connection, { resource: name, path: collection, query, store, onContact: ignore }).run(stop);
}

/** An object as it was read. A write carries its resourceVersion, and so fails with 409 if anyone has written since. */
export class Snapshot {
  private constructor(
    private readonly connection: Connection,
    readonly path: string,
    readonly object: JsonObject,
  ) {}

  /** Undefined if there is no such object. */
  static async read(connection: Connection, { collection, name }: ObjectAddress): Promise<Snapshot | undefined> {
    const path = `${collection}/${encodeURIComponent(name)}`;
    try {
      return new Snapshot(connection, path, await connection.call(path, { timeoutMs: TIMEOUT_MS }));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async write(fields: JsonObject): Promise<void> {
    await this.connection.call(this.path, {
      method: 'PUT',
      body: { ...this.object, ...fields },
      timeoutMs: TIMEOUT_MS,
    });
  }
}

/** It changes no data if another replica was first. An apply names the object, so RBAC can limit it to that name. */
export async function createEmptySecret(
  connection: Connection,
  { collection, name }: ObjectAddress,
  metadata: JsonObject,
): Promise<void> {
  await connection.call(`${collection}/${name}`, {
    method: 'PATCH',
    contentType: 'application/apply-patch+yaml',
    query: { fieldManager: 'ephemeral-guard-restore' },
    body: { apiVersion: 'v1', kind: 'Secret', metadata: { ...metadata, name }, type: 'Opaque' },
    timeoutMs: TIMEOUT_MS,
  });
}

/** Empty for a key that is absent. */
export const secretText = (secret: Snapshot, key: string): string => decode(valueAt(secret.object, ['data', key]));

/** Leaves the Secret's other keys as they are. */
export function writeSecretTexts(secret: Snapshot, texts: Readonly<Partial<Record<string, string>>>): Promise<void> {
  const encoded = Object.entries(texts).map(([key, text = '']): [string, string] => [key, encode(text)]);
  return secret.write({ data: { ...asObject(secret.object.data), ...Object.fromEntries(encoded) } });
}

/** One for each webhook in the configuration. */
export const caBundles = (configuration: Snapshot): string[] =>
  asList(configuration.object.webhooks).map((webhook) => decode(valueAt(webhook, ['clientConfig', 'caBundle'])));

export function writeCaBundle(configuration: Snapshot, bundle: string): Promise<void> {
  const webhooks = asList(configuration.object.webhooks).map((webhook) => ({
    ...asObject(webhook),
    clientConfig: { ...asObject(valueAt(webhook, ['clientConfig'])), caBundle: encode(bundle) },
  }));
  return configuration.write({ webhooks });
}
