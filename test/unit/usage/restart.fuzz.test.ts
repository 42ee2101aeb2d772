// Steady use causes few writes, so this checks that those which are made hold all that a later proposal depends on.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fuzzRuns } from '../../support/fuzz.js';
import { evictedFor, Simulation } from '../../support/monitor/simulation.js';

const LOW_ON_DISK = evictedFor('The node was low on resource: ephemeral-storage. ');
const DAY_MINUTES = 24 * 60;
/** Twenty readings, and a few more. */
const SETTLING_MINUTES = 12;

const sizes = fc.constantFrom(0, 30, 200, 350, 900, 3000, 20_000);
const anyStep = fc.record({
  kind: fc.constantFrom('level', 'level', 'spike', 'day', 'day', 'day', 'replacement', 'leak'),
  size: sizes,
});
type Step = typeof anyStep extends fc.Arbitrary<infer Value> ? Value : never;

/** What a service with one replica is proposed after each step. The monitor restarts before the step at `restartAt`. */
function play(firstLevel: number, steps: Step[], restartAt?: number) {
  let level = firstLevel;
  let pods = 0;
  const simulation = new Simulation().add('db-0', () => level).run(SETTLING_MINUTES);
  const replace = (status?: object) => simulation.end(`db-${pods}`, status).add(`db-${++pods}`, () => level);
  return steps.map(({ kind, size }, index) => {
    if (index === restartAt) simulation.restart();
    const usual = level;
    if (kind === 'level') level = size;
    else if (kind === 'spike') {
      level = Math.max(usual, size);
      simulation.run(1);
      level = usual;
    } else if (kind === 'leak') {
      for (let minute = 0; minute < 14; minute++, level += 200) simulation.run(1);
      level = usual;
      replace(LOW_ON_DISK).run(SETTLING_MINUTES);
    } else if (kind === 'replacement') replace();
    else simulation.skip(DAY_MINUTES);
    const { proposed, isLeaking } = simulation.run(SETTLING_MINUTES);
    return { proposed, isLeaking };
  });
}

it('a restart of the monitor while use is steady changes no later proposal', () => {
  // A steady level's time is stored only with each bucket, so after a restart it can expire at eleven days, not fifteen.
  const tenSteps = fc.array(anyStep, { minLength: 10, maxLength: 10 });
  const property = fc.property(sizes, tenSteps, fc.nat(6), (level, steps, restartAt) => {
    expect(play(level, steps, restartAt)).toEqual(play(level, steps));
  });
  fc.assert(property, fuzzRuns(100));
});
