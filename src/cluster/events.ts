import { hasStatus } from './api-error.js';
import type { Connection } from './connection.js';

/** What an Event is about. */
export interface InvolvedObject {
  readonly kind: 'Pod' | 'Node' | 'Job';
  /** Undefined for a Node, whose Events the API server takes only in `default`. */
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string;
}

interface WarningEvent {
  readonly name: string;
  readonly target: InvolvedObject;
  readonly reason: string;
  readonly message: string;
  readonly time: number;
}

const COMPONENT = 'ephemeral-guard-monitor';

/** Posts a Warning. False if an Event of that name exists already. */
export async function postWarning(connection: Pick<Connection, 'call'>, event: WarningEvent): Promise<boolean> {
  const { name, target, reason, message } = event;
  const time = new Date(event.time).toISOString();
  const body = {
    metadata: { name },
    involvedObject: {
      apiVersion: target.kind === 'Job' ? 'batch/v1' : 'v1',
      kind: target.kind,
      namespace: target.namespace,
      name: target.name,
      uid: target.uid,
    },
    type: 'Warning',
    reason,
    message,
    source: { component: COMPONENT },
    reportingComponent: COMPONENT,
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  try {
    const path = `/api/v1/namespaces/${encodeURIComponent(target.namespace ?? 'default')}/events`;
    await connection.call(path, { method: 'POST', body, timeoutMs: 10_000 });
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    throw error;
  }
}
