import assert from 'node:assert/strict';
import { applied, evaluate } from '../test/support/evaluate.js';
import { send } from '../test/support/http.js';
import { compare, loadOn, requestFile, type LoadResult } from './load.js';
import { interleaved, type Measure } from './measure.js';
import { variedReview, type Workload } from './reviews.js';
import { startDoNothing, startGuard, startOpa, type Server } from './servers.js';

const VARIANTS = 500;
const ROUNDS = 11;

async function checkVerdicts(server: Server, path: string, workload: Workload, reviews: any[]) {
  for (const review of reviews) {
    const { response } = (await send(server.url + path, { ca: server.ca }, review)).body;
    assert.equal(response.uid, review.request.uid);
    assert.equal(response.allowed, workload !== 'denied');
    if (workload === 'passing') assert.match(response.warnings.join(), /^[^,]*init container "migrate"[^,]*$/);
    if (workload === 'denied')
      assert.match(response.status.message, /^(?=.*no ephemeral-storage request)(?=.*no sizeLimit)/s);
    if (workload === 'patched') {
      const { findings } = evaluate(applied(review.request.object, JSON.parse(atob(response.patch))));
      assert.deepEqual(
        findings.filter(({ severity }) => severity === 'error'),
        [],
      );
    }
  }
}

async function measureWorkload(workload: Workload, guard: Server, doNothing: Server, opa: Server): Promise<Measure[]> {
  const path = workload === 'patched' ? '/mutate' : '/validate';
  const reviews = Array.from({ length: VARIANTS }, (_, index) => variedReview(workload, index));
  await checkVerdicts(guard, path, workload, reviews);
  const contender = (server: Server, route: string) =>
    loadOn(server.url, requestFile(reviews.map((review) => [route, review])));
  const contenders: Record<string, () => Promise<LoadResult>> = {
    doNothing: contender(doNothing, path),
    guard: contender(guard, path),
  };
  if (workload !== 'patched') {
    await checkVerdicts(opa, '/', workload, reviews);
    contenders.opa = contender(opa, '/');
  }
  await interleaved(2, contenders);
  const samples = await interleaved(ROUNDS, contenders);

  const name = `${path}, ${workload} pod`;
  const share = compare(samples.guard!, samples.doNothing!, 'perSecond');
  const least = workload === 'patched' ? 0.6 : 0.9;
  const measures: Measure[] = [
    {
      name: `${name}: requests, of the do-nothing route's`,
      result: `${(share.ratio * 100).toFixed(0)}% ${share.values}`,
      target: { text: `at least ${least * 100}%`, met: share.ratio >= least },
    },
  ];
  if (!samples.opa) return measures;
  const speed = compare(samples.guard!, samples.opa, 'perSecond');
  const tail = compare(samples.guard!, samples.opa, 'p99Ms');
  return [
    ...measures,
    {
      name: `${name}: requests, against OPA`,
      result: `${speed.ratio.toFixed(1)} times ${speed.values}`,
      target: { text: 'at least 8 times', met: speed.ratio >= 8 },
    },
    {
      name: `${name}: p99 latency, of OPA's`,
      result: `${(tail.ratio * 100).toFixed(0)}% ${tail.values}`,
      target: { text: 'at most 50%', met: tail.ratio <= 0.5 },
    },
  ];
}

export async function measure(): Promise<Measure[]> {
  const servers = [await startGuard(), await startDoNothing(), await startOpa()] as const;
  const measures: Measure[] = [];
  for (const workload of ['passing', 'denied', 'patched'] as const)
    measures.push(...(await measureWorkload(workload, ...servers)));
  await Promise.all(servers.map((server) => server.stop()));
  return measures;
}
