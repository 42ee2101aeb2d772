import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { RULES } from '../../../src/policy/rules/index.js';
import { podSpecs } from '../../support/arbitraries.js';
import { applied } from '../../support/evaluate.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { cronJob, deployment, pod, review } from '../../support/objects.js';
import { Webhook } from '../../support/webhook/webhook.js';

let webhook: Webhook;

beforeAll(async () => {
  const rules = Object.fromEntries(
    RULES.map(({ name }, index) => [name, index % 2 || name.endsWith('-below-use') ? 'warning' : 'error']),
  );
  const policy = {
    mode: 'enforce',
    workloads: 'deny',
    rules,
    defaults: { enabled: true },
    maximum: { podDiskRequest: '5Gi' },
  };
  webhook = await Webhook.start({ policy });
});
afterAll(() => webhook.stop());

const junk = fc.oneof(
  fc.constantFrom(
    null,
    [],
    {},
    [null],
    '',
    0,
    -1,
    true,
    '-1Gi',
    '1e999999999',
    '1e-999999999',
    'a\nb\u001b[0m"',
    '__proto__',
    'x'.repeat(500),
  ),
  fc.jsonValue({ maxDepth: 2 }),
);

function fieldsOf(value: any): [holder: any, key: string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key): [any, string][] => [[value, key], ...fieldsOf(value[key])]);
}

/** Real reviews in which a few fields anywhere have been replaced. */
const damagedReviews = fc
  .tuple(
    podSpecs,
    fc.constantFrom(pod, pod, pod, deployment, cronJob),
    fc.constantFrom('CREATE', 'CREATE', 'UPDATE'),
    fc.array(fc.tuple(fc.nat(), junk), { maxLength: 4 }),
  )
  .map(([spec, make, operation, damage]) => {
    const object = make('p', spec, {
      annotations: { a: 'b' },
      ownerReferences: [{ kind: 'Job', name: 'j', controller: false }],
    });
    const body = JSON.parse(
      JSON.stringify(review(object, { operation, oldObject: operation === 'UPDATE' ? object : null })),
    );
    for (const [place, value] of damage) {
      const fields = fieldsOf(body);
      const [holder, key] = fields[place % fields.length];
      holder[key] = structuredClone(value);
    }
    return body;
  });

it.each(['validate', 'mutate'] as const)('/%s gives a verdict or a 400, and every patch applies', async (route) => {
  await fc.assert(
    fc.asyncProperty(damagedReviews, async (sent) => {
      const { status, body } = await webhook.post(route, sent);
      expect([200, 400]).toContain(status);
      if (status === 400) return;
      const { uid, allowed, patch, warnings = [] } = body.response;
      expect(uid).toBe(sent.request.uid);
      expect(warnings.join('').length).toBeLessThan(2000);
      for (const warning of warnings) expect(warning).toMatch(/^\[[a-z-]+\] \P{Cc}+$/u);
      for (const warning of warnings) expect(warning.length).toBeLessThanOrEqual(256);
      if (route === 'validate') expect(patch).toBeUndefined();
      else expect(allowed).toBe(true);
      if (patch) applied(sent.request.object, JSON.parse(Buffer.from(patch, 'base64').toString()));
    }),
    fuzzRuns(1000),
  );
});

it('damaged bytes give a verdict or a 400', async () => {
  const text = Buffer.from(JSON.stringify(review(pod('p', { containers: [{ name: 'app' }] }))));
  await fc.assert(
    fc.asyncProperty(fc.nat(text.length), fc.nat(4), fc.uint8Array({ maxLength: 4 }), async (at, cut, bytes) => {
      const { status } = await webhook.post(
        'validate',
        Buffer.concat([text.subarray(0, at), bytes, text.subarray(at + cut)]),
      );
      expect([200, 400]).toContain(status);
    }),
    fuzzRuns(300),
  );
});
