import { describeMonitorMetrics } from '../../src/monitor/metrics.js';
import { Metrics } from '../../src/webhook/metrics.js';
import { code, page, table } from './markdown.js';

const PREFIX = 'ephemeral_guard_';

function metricTable(metrics: readonly any[]): string {
  const rows = metrics
    .filter(({ name }) => name.startsWith(PREFIX))
    .map(({ name, type, labelNames, help }) => [
      code(name.slice(PREFIX.length)),
      type,
      labelNames.map(code).join(', '),
      help,
    ]);
  return table(['Metric', 'Type', 'Labels', 'Meaning'], rows);
}

export const metricReference = () =>
  page(
    'the metrics in src/webhook and src/monitor',
    'Metrics',
    `Every name starts with ${code(PREFIX)}. Both programs also export the usual \`process_\` and \`nodejs_\` metrics.`,
    '## The webhook',
    // Nothing is scraped, so there is nothing for it to observe.
    metricTable(new Metrics({} as any).registry.getMetricsAsArray()),
    '## The monitor',
    metricTable(describeMonitorMetrics()),
  );
