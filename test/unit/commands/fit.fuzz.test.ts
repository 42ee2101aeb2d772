import fc from 'fast-check';
import { expect, it } from 'vitest';
import { aksNode, parseAksSize } from '../../../src/commands/fit/aks.js';
import { readPlacement } from '../../../src/kube/scheduling/placement.js';
import { UserError } from '../../../src/text/errors.js';
import { printable } from '../../../src/text/escape.js';
import { fuzzRuns } from '../../support/fuzz.js';

const odd = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom('', '-1', '0', '1e999', '8Ei', '1.5', '0x10', '8 Gi', '1G', '__proto__'),
);
const mostly = (usual: fc.Arbitrary<string>) => fc.oneof({ weight: 6, arbitrary: usual }, odd);
const whole = (min: number, max: number, suffix = '') => fc.integer({ min, max }).map((value) => `${value}${suffix}`);

const settings = fc.record(
  {
    cpu: mostly(whole(1, 400)),
    memory: mostly(whole(1, 4000, 'Gi')),
    disk: mostly(whole(1, 4000, 'G')),
    maxPods: mostly(whole(10, 250)),
    version: mostly(whole(20, 40).map((minor) => `1.${minor}`)),
  },
  { requiredKeys: ['cpu'] },
);
const written = settings.map((values) =>
  Object.entries(values)
    .map((pair) => pair.join('='))
    .join(','),
);

it('--aks gives a node whose allocatable is within its capacity, or a one-line error', () => {
  const outcomes = new Set<string>();
  fc.assert(
    fc.property(mostly(written), (text) => {
      let node;
      try {
        node = aksNode(parseAksSize(text));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        expect(error.message).toBe(printable(error.message));
        expect(error.message.length).toBeLessThan(700);
        outcomes.add('refused');
        return;
      }
      outcomes.add('accepted');
      expect(node.allocatable.size).toBe(4);
      for (const [resource, { nanos }] of node.allocatable) {
        expect(nanos >= 0n && nanos <= node.capacity.get(resource).nanos, resource).toBe(true);
      }
    }),
    fuzzRuns(3000),
  );
  expect(outcomes.size).toBe(2);
});

it('--aks reads back what was written, in any order', () => {
  const size = fc.record({ cpu: fc.bigInt(1n, 2048n), memory: fc.bigInt(1n, 9999n), maxPods: fc.bigInt(10n, 250n) });
  fc.assert(
    fc.property(size, fc.shuffledSubarray([0, 1, 2], { minLength: 3 }), ({ cpu, memory, maxPods }, order) => {
      const pairs = [`cpu=${cpu}`, `memory=${memory}Gi`, ` maxPods = ${maxPods}`];
      const parsed = parseAksSize(order.map((index) => pairs[index]).join(','));
      expect(parsed).toMatchObject({ cores: cpu, memoryBytes: memory << 30n, maxPods });
    }),
    fuzzRuns(500),
  );
});

it('any JSON in the scheduling fields is read, or refused in printable words', () => {
  const key = fc.constantFrom('matchExpressions', 'matchFields', 'key', 'operator', 'values', 'constructor', '\n');
  const anything = fc.anything({
    key,
    maxDepth: 4,
    values: [fc.constantFrom('In', 'Exists', 'Gt', '\u001b', '', 1, true, null)],
  });
  fc.assert(
    fc.property(anything, anything, (nodeSelector, nodeSelectorTerms) => {
      const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
      const { problems } = readPlacement({ spec: { nodeSelector, affinity }, path: [] });
      for (const { message, fix } of problems) expect(message + fix).toBe(printable(message + fix));
      if (!Array.isArray(nodeSelectorTerms)) expect(problems).not.toEqual([]);
    }),
    fuzzRuns(2000),
  );
});
