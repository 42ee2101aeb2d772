import { hasStatus } from './api-error.js';
import type { Connection } from './connection.js';

interface PodEvent {
  readonly name: string;
  readonly pod: { readonly namespace: string; readonly name: string; readonly uid: string };
  readonly reason: string;
  readonly message: string;
  readonly time: number;
}

const COMPONENT = 'ephemeral-guard-monitor';

/** Posts a Warning. False if an Event of that name exists already. */
export async function postWarning(connection: Connection, event: PodEvent): Promise<boolean> {
  const { name, pod, reason, message } = event;
  const time = new Date(event.time).toISOString();
  const body = {
    metadata: { name },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', ...pod },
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
    const path = `/api/v1/namespaces/${encodeURIComponent(pod.namespace)}/events`;
    await connection.call(path, { method: 'POST', body, timeoutMs: 10_000 });
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    throw error;
  }
}
