import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import { WARNING_REASONS, type Warning } from '../analysis/monitor/warnings.js';
import type { Cache } from '../cluster/cache.js';
import { DROPPED_LINES_HELP, droppedLogLines } from '../service/log.js';
import { EVENT_RESULTS, type EventResult } from './event-poster.js';
import { FAMILIES, seriesText, type SeriesSources } from './series.js';
import { WRITE_RESULTS, type WriteResult } from './usage-writer.js';

interface Observed extends SeriesSources {
  caches(): readonly Pick<Cache, 'resource' | 'confirmedAt'>[];
  refused(): number;
}

const PREFIX = 'ephemeral_guard_';
/** A fast scraper would otherwise keep kubelets' replies and probes waiting until the last series. */
const TURN_MS = 50;

/** The monitor's own metrics, which never run to many series. */
function ownMetrics(registry: Registry) {
  const common = (name: string, help: string, labelNames: string[]) => ({
    name: PREFIX + name,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (name: string, help: string, ...labels: string[]): Gauge => new Gauge(common(name, help, labels));
  const counter = (name: string, help: string, ...labels: string[]): Counter => new Counter(common(name, help, labels));
  return {
    lastRound: gauge('monitor_last_round_timestamp_seconds', 'When a round of reads last ended, or else the start.'),
    roundDuration: gauge(
      'monitor_round_duration_seconds',
      'How long the last round took. It should be under --interval.',
    ),
    objects: gauge('usage_objects', 'EphemeralUsage objects that exist.'),
    refused: gauge('usage_objects_refused', 'Running workloads that have no object, as their namespace is at the cap.'),
    writes: counter('usage_writes_total', 'Writes of EphemeralUsage objects: success, conflict or failure.', 'result'),
    events: counter(
      'events_total',
      'Events that were due: posted, dropped at the cap, or failure.',
      'reason',
      'result',
    ),
    cacheAge: gauge('cache_age_seconds', 'Time since the API server last confirmed a cache.', 'resource'),
    reloads: counter('policy_reloads_total', 'Changes of the policy file.', 'result'),
    policyIsCurrent: gauge(
      'policy_last_reload_successful',
      '0 while the policy file is bad and the last good one is used.',
    ),
    droppedLines: counter('log_lines_dropped_total', DROPPED_LINES_HELP),
  };
}

export class MonitorMetrics {
  private readonly registry = new Registry();
  private readonly own = ownMetrics(this.registry);
  private readonly startedAt = Date.now();
  readonly contentType = this.registry.contentType;

  constructor(private readonly observed: Observed) {
    const { writes, events, reloads, policyIsCurrent, lastRound } = this.own;
    collectDefaultMetrics({ register: this.registry });
    // Counters start at 0, so that increase() sees the first of each.
    for (const result of WRITE_RESULTS) writes.inc({ result }, 0);
    for (const reason of WARNING_REASONS) for (const result of EVENT_RESULTS) events.inc({ reason, result }, 0);
    for (const result of ['success', 'failure']) reloads.inc({ result }, 0);
    policyIsCurrent.set(1);
    lastRound.set(this.startedAt / 1000);
  }

  roundEnded(milliseconds: number): void {
    this.own.lastRound.set(Date.now() / 1000);
    this.own.roundDuration.set(milliseconds / 1000);
  }

  wrote(result: WriteResult): void {
    this.own.writes.inc({ result });
  }

  posted(reason: Warning['reason'], result: EventResult): void {
    this.own.events.inc({ reason, result });
  }

  policyReloaded(result: 'success' | 'failure'): void {
    this.own.reloads.inc({ result });
    this.own.policyIsCurrent.set(result === 'success' ? 1 : 0);
  }

  metrics(): Readable {
    return Readable.from(this.text(), { objectMode: false });
  }

  private async *text(): AsyncGenerator<string> {
    const { observed, own } = this;
    let objects = 0;
    for (const { stored } of observed.inventory.allWorkloads()) if (stored !== undefined) objects++;
    own.objects.set(objects);
    own.refused.set(observed.refused());
    for (const { resource, confirmedAt = this.startedAt } of observed.caches()) {
      own.cacheAge.set({ resource }, (Date.now() - confirmedAt) / 1000);
    }
    own.droppedLines.reset();
    own.droppedLines.inc(droppedLogLines());
    yield `${await this.registry.metrics()}\n`;
    let turnEnds = performance.now() + TURN_MS;
    for (const chunk of seriesText(PREFIX, observed)) {
      yield chunk;
      if (performance.now() < turnEnds) continue;
      await nextTurn();
      turnEnds = performance.now() + TURN_MS;
    }
  }
}

interface MetricDescription {
  readonly name: string;
  readonly type: string;
  readonly help: string;
  readonly labelNames: readonly string[];
}

/** Every metric of the monitor, apart from those of the process, for the reference. */
export function describeMonitorMetrics(): MetricDescription[] {
  const own = Object.values(ownMetrics(new Registry())) as unknown as MetricDescription[];
  const families = FAMILIES.map((family) => ({ ...family, name: PREFIX + family.name }));
  return [...families, ...own].map(({ name, type, help, labelNames }) => ({ name, type, help, labelNames }));
}
