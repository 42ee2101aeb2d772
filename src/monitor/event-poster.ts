import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import { ApiError, hasStatus } from '../cluster/api-error.js';
import type { Connection } from '../cluster/connection.js';
import { postWarning } from '../cluster/events.js';
import type { Warning } from './warnings.js';
import type { WatchedPod } from './watched-pod.js';

export const EVENT_RESULTS = ['posted', 'dropped', 'failure'] as const;
export type EventResult = (typeof EVENT_RESULTS)[number];

const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;
const MOST_A_MINUTE = 100;
/** So that one namespace cannot use up the others' share. */
const MOST_A_MINUTE_IN_A_NAMESPACE = 20;
const LONGEST_POD_NAME = 200;

/** The same for an hour of the pod's life, so the API server refuses a repeat by a second or a restarted monitor. */
function eventName({ pod, reason }: Warning, now: number): string {
  const hour = Math.max(0, Math.floor((now - pod.created) / HOUR_MS));
  const hash = createHash('sha256').update(`${pod.uid} ${reason} ${hour}`).digest('hex');
  return `${pod.name.slice(0, LONGEST_POD_NAME).replace(/[.-]+$/, '')}.${hash.slice(0, 16)}`;
}

/** Posts warnings as Events, within limits. One that is dropped or fails comes again with the next sample, if it holds. */
export class EventPoster {
  private readonly postedAt = new WeakMap<WatchedPod, Partial<Record<Warning['reason'], number>>>();
  private readonly thisMinute = { endsAt: 0, total: 0, byNamespace: new Map<string, number>() };
  private failing = false;

  constructor(
    private readonly connection: Connection,
    private readonly onResult: (reason: Warning['reason'], result: EventResult) => void,
    private readonly log: Logger,
  ) {}

  async post(warning: Warning, now: number): Promise<void> {
    const { pod, reason, message } = warning;
    const { namespace } = pod.workload;
    const times = this.postedAt.get(pod) ?? {};
    if (now - (times[reason] ?? -Infinity) < HOUR_MS) return;
    if (!this.takeTurn(namespace, now)) {
      this.onResult(reason, 'dropped');
      return;
    }
    this.postedAt.set(pod, Object.assign(times, { [reason]: now }));
    try {
      const target = { namespace, name: pod.name, uid: pod.uid };
      const event = { name: eventName(warning, now), pod: target, reason, message, time: now };
      if (await postWarning(this.connection, event)) this.onResult(reason, 'posted');
      this.failing = false;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      times[reason] = -Infinity;
      this.onResult(reason, 'failure');
      const remedy = hasStatus(error, 403) ? 'allow the monitor to create events' : undefined;
      if (!this.failing) this.log.warn({ namespace, reason: error.message, remedy }, 'cannot post Events; retrying');
      this.failing = true;
    }
  }

  private takeTurn(namespace: string, now: number): boolean {
    const minute = this.thisMinute;
    if (now >= minute.endsAt) Object.assign(minute, { endsAt: now + MINUTE_MS, total: 0, byNamespace: new Map() });
    const inNamespace = minute.byNamespace.get(namespace) ?? 0;
    if (minute.total >= MOST_A_MINUTE || inNamespace >= MOST_A_MINUTE_IN_A_NAMESPACE) return false;
    minute.total++;
    minute.byNamespace.set(namespace, inNamespace + 1);
    return true;
  }
}
