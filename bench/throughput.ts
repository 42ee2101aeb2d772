import assert from 'node:assert/strict';
import { send } from '../test/support/http.js';
import { applyLoad, requestFile } from './load.js';
import { interleaved, median, type Measure } from './measure.js';
import { variedReview, type Workload } from './reviews.js';
import { startGuard, startOpa, type Server } from './servers.js';

const VARIANTS = 500;
const ROUNDS = 11;
// V8 takes about this long to compile the code that runs most.
const WARM_UP_SECONDS = 10;

async function checkVerdicts(server: Server, path: string, workload: Workload, reviews: any[]) {
  for (const review of reviews) {
    const { response } = (await send(server.url + path, { ca: server.ca }, review)).body;
    assert.equal(response.uid, review.request.uid);
    assert.equal(response.allowed, workload !== 'denied');
    if (workload === 'passing') assert.match(response.warnings.join(), /^[^,]*init container "migrate"[^,]*$/);
    if (workload === 'denied')
      assert.match(response.status.message, /^(?=.*no ephemeral-storage request)(?=.*no sizeLimit)/s);
  }
}

async function measureWorkload(workload: Workload, guard: Server, opa: Server): Promise<Measure> {
  const reviews = Array.from({ length: VARIANTS }, (_, index) => variedReview(workload, index));
  const contender = async (server: Server, path: string, warmUpSeconds: number) => {
    await checkVerdicts(server, path, workload, reviews);
    const file = requestFile(reviews.map((review) => [path, review]));
    await applyLoad(server.url, file, warmUpSeconds);
    return async () => {
      const { errors, perSecond } = await applyLoad(server.url, file, 2);
      assert.equal(errors, 0);
      return perSecond;
    };
  };
  const { ours, theirs } = await interleaved(ROUNDS, {
    ours: await contender(guard, '/validate', WARM_UP_SECONDS),
    theirs: await contender(opa, '/', 1),
  });
  const ratio = median(ours.map((speed, round) => speed / theirs[round]!));
  return {
    name: `Validations of a ${workload} pod, against OPA`,
    result: `${ratio.toFixed(1)} times (${median(ours).toFixed(0)} against ${median(theirs).toFixed(0)} a second)`,
    target: { text: 'at least 6 times', met: ratio >= 6 },
  };
}

export async function measure(): Promise<Measure[]> {
  const [guard, opa] = [await startGuard(), await startOpa()];
  const measures = [await measureWorkload('passing', guard, opa), await measureWorkload('denied', guard, opa)];
  await Promise.all([guard.stop(), opa.stop()]);
  return measures;
}
