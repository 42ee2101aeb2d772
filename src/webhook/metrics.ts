import { collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Policy } from '../policy/policy.js';
import { isPod } from '../kube/workloads.js';
import type { Decision } from './admission/decision.js';
import type { AdmissionRequest } from './admission/review.js';
import { Tally } from '../service/tally.js';

export type Route = 'validate' | 'mutate';

/** What the gauges read when they are scraped. */
interface Observed {
  policy(): Policy;
  caches(): readonly { readonly resource: string; readonly confirmedAt: number | undefined }[];
}

const PREFIX = 'ephemeral_guard_';
const LATENCY_BUCKETS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 3];
// The first namespaces with findings are named, and later ones share a label that no namespace can have.
const MOST_NAMESPACES = 100;
const OTHER_NAMESPACES = '_other';
const NAMESPACE_NAME = /^[a-z0-9-]{1,63}$/;

function kindLabel({ identity }: AdmissionRequest): string {
  if (isPod(identity)) return 'pod';
  return identity.kind === 'Namespace' ? 'namespace' : 'workload';
}

export class Metrics {
  readonly registry = new Registry();
  private readonly namespaces = new Set<string>();

  private readonly decisions = this.counter('decisions_total', 'Admission requests that got a verdict.', [
    'route',
    'kind',
    'decision',
  ]);
  private readonly findings = this.counter('findings_total', 'Findings on pods and workloads.', [
    'rule',
    'severity',
    'mode',
    'namespace',
  ]);
  private readonly defaults = this.counter('defaults_total', 'Values that were added to pods.', ['field']);
  private readonly failures = this.counter('request_errors_total', 'Requests that got no verdict.', ['code']);
  private readonly reloads = this.counter('policy_reloads_total', 'Changes of the policy file.', ['result']);
  private readonly policyIsCurrent = this.gauge(
    'policy_last_reload_successful',
    '0 while the policy file is bad and the last good policy is in use.',
  );
  private readonly certificateExpiry = this.gauge(
    'certificate_expiry_timestamp_seconds',
    'When the certificate in use expires.',
    ['certificate'],
  );
  private readonly latency = new Histogram({
    name: `${PREFIX}request_duration_seconds`,
    help: 'From the end of a request body to its verdict.',
    labelNames: ['route'],
    buckets: LATENCY_BUCKETS,
    registers: [this.registry],
  });

  constructor(observed: Observed) {
    collectDefaultMetrics({ register: this.registry });
    for (const result of ['success', 'failure']) this.reloads.add(result, 0);
    this.policyIsCurrent.set(1);

    const startedAt = Date.now();
    this.gauge('cache_age_seconds', 'Time since the API server last confirmed a cache.', ['resource'], (gauge) => {
      for (const { resource, confirmedAt = startedAt } of observed.caches()) {
        gauge.set({ resource }, (Date.now() - confirmedAt) / 1000);
      }
    });
    const help = "When an exemption ends, by its place in the policy's list.";
    this.gauge('exemption_expiry_timestamp_seconds', help, ['exemption'], (gauge) => {
      gauge.reset();
      for (const { index, endsAt } of observed.policy().exemptions) {
        if (endsAt !== Infinity) gauge.set({ exemption: index }, endsAt / 1000);
      }
    });
  }

  decided(
    route: Route,
    request: AdmissionRequest,
    { outcome, mode, findings, patch }: Decision,
    seconds: number,
  ): void {
    this.decisions.add(`${route} ${kindLabel(request)} ${outcome}`);
    this.latency.observe({ route }, seconds);
    for (const { path } of patch) {
      if (path.startsWith('/spec/')) this.defaults.add(path.startsWith('/spec/volumes/') ? 'sizeLimit' : 'request');
    }
    if (mode === undefined || findings.length === 0) return;
    const namespace = this.namespaceLabel(request.namespace);
    for (const { rule, severity } of findings) this.findings.add(`${rule} ${severity} ${mode} ${namespace}`);
  }

  failed(status: number): void {
    this.failures.add(String(status));
  }

  policyReloaded(result: 'success' | 'failure'): void {
    this.reloads.add(result);
    this.policyIsCurrent.set(result === 'success' ? 1 : 0);
  }

  certificateLoaded(certificate: 'serving' | 'ca', expiresAt: number): void {
    this.certificateExpiry.set({ certificate }, expiresAt / 1000);
  }

  private namespaceLabel(namespace: string): string {
    if (this.namespaces.has(namespace)) return namespace;
    if (this.namespaces.size >= MOST_NAMESPACES || !NAMESPACE_NAME.test(namespace)) return OTHER_NAMESPACES;
    this.namespaces.add(namespace);
    return namespace;
  }

  private counter(name: string, help: string, labelNames: string[]): Tally {
    return new Tally({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, labelNames: string[] = [], refresh?: (gauge: Gauge) => void): Gauge {
    const gauge: Gauge = new Gauge({
      name: PREFIX + name,
      help,
      labelNames,
      registers: [this.registry],
      collect: () => refresh?.(gauge),
    });
    return gauge;
  }
}
