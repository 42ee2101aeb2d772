import type { JsonObject } from '../kube/json.js';
import { EPHEMERAL_USAGES } from '../usage/format.js';
import type { Connection } from './connection.js';
import { pathOf } from './resources.js';

interface UsageAddress {
  readonly namespace: string;
  readonly objectName: string;
}

const timeoutMs = 10_000;
const pathTo = ({ namespace, objectName }: UsageAddress): string => pathOf(EPHEMERAL_USAGES, namespace, objectName);

/** Calls on one EphemeralUsage. A change fails with 409 unless the object is still as the caller last saw it. */
export class UsageObjects {
  constructor(private readonly connection: Connection) {}

  get(address: UsageAddress): Promise<JsonObject> {
    return this.connection.call(pathTo(address), { timeoutMs });
  }

  create({ namespace }: UsageAddress, body: JsonObject): Promise<JsonObject> {
    return this.connection.call(pathOf(EPHEMERAL_USAGES, namespace), { method: 'POST', body, timeoutMs });
  }

  /** `body` carries the resourceVersion. */
  replace(address: UsageAddress, body: JsonObject): Promise<JsonObject> {
    return this.connection.call(pathTo(address), { method: 'PUT', body, timeoutMs });
  }

  async delete(address: UsageAddress, resourceVersion: string): Promise<void> {
    const body = { preconditions: { resourceVersion } };
    await this.connection.call(pathTo(address), { method: 'DELETE', body, timeoutMs });
  }
}
