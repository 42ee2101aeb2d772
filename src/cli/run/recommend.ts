import { resolve } from 'node:path';
import type { Gap } from '../../cluster/gap.js';
import type { ClusterReader } from '../../cluster/reader.js';
import { NAMESPACES } from '../../cluster/resources.js';
import { UsageSampler, type Coverage } from '../../cluster/usage-sampler.js';
import type { Policy } from '../../policy/policy.js';
import { gapsJson } from '../../report/gaps.js';
import { jsonText } from '../../report/json.js';
import { styleFor } from '../../report/style.js';
import { patchScript } from '../../report/usage/patch-script.js';
import { adviceJson, adviceText, spanText, type Advice } from '../../report/usage/recommendations.js';
import { quote } from '../../text/escape.js';
import { count } from '../../text/words.js';
import { scopeOf, type ScopeFlags } from '../flags/cluster.js';
import { EXIT } from '../exit-status.js';
import { loadPolicy } from '../flags/common.js';
import type { Progress } from '../progress.js';
import { readCluster, reportGaps, type ReadingFlags } from '../read-cluster.js';

export interface RecommendFlags extends ReadingFlags, ScopeFlags {
  /** These two in milliseconds. */
  readonly duration: number;
  readonly interval: number;
  /** In thousandths. */
  readonly headroom: number;
  readonly minimum?: bigint;
  readonly selector?: string;
  readonly policy?: string;
  readonly output: 'text' | 'json' | 'patch';
}

interface Result extends Advice {
  readonly namespace: string | undefined;
  readonly gaps: readonly Gap[];
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
// Under npx one Ctrl-C comes twice: from the terminal, and passed on by npm.
const ECHO_MS = 1000;
const PROGRESS_EVERY_MS = 1000;

/** The first signal ends the sampling. A later one finds no handler, and ends the program. */
async function sampleUntilSignal(
  sampler: UsageSampler,
  stop: AbortController,
  flags: RecommendFlags,
  progress: Progress,
): Promise<void> {
  const start = performance.now();
  const describe = ({ rounds }: Coverage): string =>
    `${count(rounds, 'sample')} in ${spanText(performance.now() - start)} of ${spanText(flags.duration)}; Ctrl-C stops and reports`;
  const ticker = setInterval(() => progress.update(() => describe(sampler.coverage)), PROGRESS_EVERY_MS);
  const onSignal = (): void => stop.abort();
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
  try {
    await sampler.sample();
  } finally {
    clearInterval(ticker);
    const release = (): void => STOP_SIGNALS.forEach((signal) => process.off(signal, onSignal));
    setTimeout(release, stop.signal.aborted ? ECHO_MS : 0).unref();
  }
}

async function measure(
  flags: RecommendFlags,
  policy: Policy,
  reader: ClusterReader,
  progress: Progress,
): Promise<Result> {
  const namespace = scopeOf(flags, reader.connection);
  const stop = new AbortController();
  const { selector, duration: durationMs, interval: intervalMs } = flags;
  const sampler = new UsageSampler(reader, { namespace, selector, policy, durationMs, intervalMs, stop: stop.signal });
  if (namespace !== undefined) await reader.named(NAMESPACES, namespace, { effect: undefined });
  await sampleUntilSignal(sampler, stop, flags, progress);
  const sizing = { headroomPerMille: flags.headroom, minimum: flags.minimum ?? policy.kubelet.logBudget.units };
  const recommendations = await sampler.recommendations(sizing);
  return { recommendations, coverage: sampler.coverage, sizing, namespace, gaps: reader.gaps };
}

function render(result: Result, { output, kubeconfig, context }: RecommendFlags): string {
  if (output === 'json') return jsonText({ ...adviceJson(result), gaps: gapsJson(result.gaps) });
  if (result.recommendations.length === 0) return '';
  if (output === 'text') return adviceText(result, styleFor(process.stdout, process.env));
  return patchScript(result, [
    ...(kubeconfig === undefined ? [] : [`--kubeconfig=${resolve(kubeconfig)}`]),
    ...(context === undefined ? [] : [`--context=${context}`]),
  ]);
}

function whyNothing({ coverage, namespace }: Result, { selector }: RecommendFlags): string {
  if (coverage.interrupted) return 'Interrupted before any pod was measured.';
  if (coverage.unmeasuredPods > 0)
    return `The kubelets have no figures yet for ${count(coverage.unmeasuredPods, 'pod')}.`;
  const place = namespace === undefined ? 'the cluster' : `namespace ${quote(namespace)}`;
  return `No running pod in ${place}${selector === undefined ? '' : ' matches the selector'}.`;
}

export async function recommendRequests(flags: RecommendFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const result = await readCluster(flags, (reader, progress) => measure(flags, policy, reader, progress));
  const { recommendations, coverage, gaps } = result;
  await new Promise((flushed) => process.stdout.write(render(result, flags), flushed));
  if (recommendations.length === 0 && gaps.length === 0) {
    process.stderr.write(`${whyNothing(result, flags)}\n`);
    if (coverage.interrupted || coverage.unmeasuredPods > 0) process.exitCode = EXIT.failed;
  }
  reportGaps(gaps);
  // Calls to kubelets that hang may still be open, and would hold the program until they time out.
  if (coverage.interrupted) process.stderr.write('', () => process.exit());
}
