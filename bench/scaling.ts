import assert from 'node:assert/strict';
import { Policy } from '../src/policy/policy.js';
import { NO_CLUSTER } from '../src/webhook/admission/context.js';
import { serializeDecision } from '../src/webhook/admission/decision.js';
import { mutate } from '../src/webhook/admission/mutate.js';
import { readReview } from '../src/webhook/admission/review.js';
import { validate } from '../src/webhook/admission/validate.js';
import { parseBody } from '../src/webhook/http/parse-body.js';
import { mounts, tmpfs } from '../test/support/objects.js';
import { interleaved, median, type Measure } from './measure.js';
import { variedReview } from './reviews.js';
import { ENFORCING } from './servers.js';

const SIZES = [100, 1000, 10_000];
const ROUNDS = 21;
// Every sample handles this many entries in all, so that small bodies pay their share of garbage collection.
const ENTRIES_PER_SAMPLE = 40_000;

/** The recorded pod with one list grown. Every other entry lacks its size, so findings and patches grow too. */
function bodyWith(grown: 'containers' | 'volumes', size: number): Buffer {
  const review = variedReview('passing', 0);
  const { spec, metadata } = review.request.object;
  delete metadata.managedFields;
  const indexes = Array.from({ length: size }, (_, index) => index);
  if (grown === 'containers') {
    const shapes = [spec.containers[1], variedReview('denied', 0).request.object.spec.containers[1]];
    spec.containers = indexes.map((index) => ({ ...shapes[index % 2], name: `c${index}` }));
  } else {
    spec.volumes = indexes.map((index) => tmpfs(`v${index}`, index % 2 ? undefined : '1Mi'));
    Object.assign(spec.containers[0], mounts(...spec.volumes.map(({ name }: any) => name)));
  }
  return Buffer.from(JSON.stringify(review));
}

const context = {
  policy: new Policy(ENFORCING as object),
  cluster: NO_CLUSTER,
  ownNamespace: undefined,
  now: Date.now(),
};

const handler = (decide: typeof validate, outcome: string) => async (body: Buffer) => {
  const request = readReview(parseBody(body));
  const decision = await decide(request, context);
  assert.equal(decision.outcome, outcome);
  return serializeDecision(request.uid, decision);
};

const HANDLERS = {
  'JSON.parse': (body: Buffer) => JSON.parse(body.toString()),
  '/validate': handler(validate, 'denied'),
  '/mutate': handler(mutate, 'patched'),
};

async function measureGrowth(grown: 'containers' | 'volumes'): Promise<Measure[]> {
  const contenders = SIZES.flatMap((size) => {
    const body = bodyWith(grown, size);
    const repeats = ENTRIES_PER_SAMPLE / size;
    return Object.entries(HANDLERS).map(([name, handle]) => {
      const timed = async () => {
        const start = performance.now();
        for (let done = 0; done < repeats; done++) await handle(body);
        return (performance.now() - start) / repeats;
      };
      return [`${name} ${size}`, timed] as const;
    });
  });
  const samples = await interleaved(ROUNDS, Object.fromEntries(contenders));
  // Each time is set against the parsing that ran next to it, which cancels a slow spell of the machine.
  const costAt = (route: string, size: number) =>
    median(samples[`${route} ${size}`]!.map((time, round) => time / samples[`JSON.parse ${size}`]![round]!));
  return ['/validate', '/mutate'].map((route) => {
    const costs = SIZES.map((size) => costAt(route, size));
    const growths = costs.slice(1).map((cost, step) => cost / costs[step]!);
    const [percentages, multiples] = [
      growths.map((each) => `${(each * 100).toFixed(0)}%`),
      costs.map((each) => each.toFixed(2)),
    ];
    return {
      name: `${route}, 100 to 1,000 to 10,000 ${grown}: growth, of JSON.parse's`,
      result: `${percentages.join(' and ')} (${multiples.join(', ')} times its time)`,
      target: { text: 'at most 125%', met: growths.every((growth) => growth <= 1.25) },
    };
  });
}

export async function measure(): Promise<Measure[]> {
  return [...(await measureGrowth('containers')), ...(await measureGrowth('volumes'))];
}
