import { Counter, Gauge, type Registry } from 'prom-client';
import { DROPPED_LINES_HELP } from '../service/log.js';

export const PREFIX = 'ephemeral_guard_';

export interface MetricDescription {
  readonly name: string;
  readonly type: 'gauge' | 'counter';
  readonly help: string;
  readonly labelNames: readonly string[];
}

/** The metrics of the monitor itself, which never run to many series. */
export class OwnMetrics {
  readonly descriptions: MetricDescription[] = [];

  readonly lastRound = this.gauge(
    'monitor_last_round_timestamp_seconds',
    'When a round of reads last ended, or else the start.',
  );
  readonly roundDuration = this.gauge(
    'monitor_round_duration_seconds',
    'How long the last round took. It should be under --interval.',
  );
  readonly objects = this.gauge('usage_objects', 'EphemeralUsage objects that exist.');
  readonly refused = this.gauge(
    'usage_objects_refused',
    'Running workloads that have no object, as their namespace is at the cap.',
  );
  readonly unschedulable = this.gauge(
    'learned_unschedulable_pods',
    'Pods with a learned request that are Pending for lack of disk.',
    ['namespace', 'workload'],
  );
  readonly writes = this.counter(
    'usage_writes_total',
    'Writes of EphemeralUsage objects: success, conflict or failure.',
    ['result'],
  );
  readonly events = this.counter('events_total', 'Events that were due: posted, dropped at the cap, or failure.', [
    'reason',
    'result',
  ]);
  readonly cacheAge = this.gauge('cache_age_seconds', 'Time since the API server last confirmed a cache.', [
    'resource',
  ]);
  readonly reloads = this.counter('policy_reloads_total', 'Changes of the policy file.', ['result']);
  readonly policyIsCurrent = this.gauge(
    'policy_last_reload_successful',
    '0 while the policy file is bad and the last good one is used.',
  );
  readonly droppedLines = this.counter('log_lines_dropped_total', DROPPED_LINES_HELP);

  constructor(registry: Registry) {
    for (const metric of Object.values(this)) {
      if (metric instanceof Gauge || metric instanceof Counter) registry.registerMetric(metric);
    }
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    this.descriptions.push({ name: PREFIX + name, type: 'gauge', help, labelNames });
    return new Gauge({ name: PREFIX + name, help, labelNames, registers: [] });
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    this.descriptions.push({ name: PREFIX + name, type: 'counter', help, labelNames });
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [] });
  }
}
