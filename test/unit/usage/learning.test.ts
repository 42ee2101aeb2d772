// The monitor without its I/O, over hours and days. test/e2e/monitor/learning.test.ts has a real scheduler.
import { describe, expect, it, vi } from 'vitest';
import { MIB } from '../../support/monitor/pod-stats.js';
import { evictedFor, Simulation, type UseOverTime } from '../../support/monitor/simulation.js';
import { evaluate } from '../../support/evaluate.js';
import { container, DISK, limits, mounts, requests, workSpec } from '../../support/objects.js';

const GIB = 1024;
const HOUR = 3600;
const DAY_MINUTES = 24 * 60;
const LOW_ON_DISK = evictedFor('The node was low on resource: ephemeral-storage. ');
const atLimit = (limit: string) => evictedFor(`Usage of EmptyDir volume "work" exceeds the limit "${limit}". `);

/** 30Mi for the first hour, and then what `later` gives for the seconds since. */
const after =
  (later: UseOverTime): UseOverTime =>
  (seconds) =>
    seconds < HOUR ? 30 : later(seconds - HOUR);
const steady = () => 30;
const goesTo = (size: number) => after(() => size);
const spike = after((since) => (since < 90 ? 8 * GIB : 30));
const leak = (perMinute: number, tooth = 0, periodMinutes = 1) =>
  after((since) => 30 + (since / 60) * perMinute + tooth * ((since / 60 / periodMinutes) % 1));
/** 500Mi every 12 seconds from the start, as a kubelet shows it that measures every 90. */
const fastLeak = (seconds: number) => 500 * Math.floor((Math.floor(seconds / 90) * 90) / 12);

function replicas(simulation: Simulation, ...uses: UseOverTime[]) {
  uses.forEach((use, index) => simulation.add(`db-${index}`, use));
  return simulation;
}

/** One attempt of a CronJob's Job. */
function attempt(simulation: Simulation, job: string, size: number, status?: object, minutes = 2) {
  const name = `${job}-${simulation.seconds}`;
  const spec = { ...workSpec(), restartPolicy: 'Never' };
  return simulation
    .add(name, () => size, { spec, ownerUid: job })
    .run(minutes)
    .end(name, status);
}

function runs(simulation: Simulation, sizes: number[], minutes = 2) {
  for (const size of sizes)
    attempt(simulation, `job-${simulation.seconds}`, size, undefined, minutes).skip(DAY_MINUTES);
  return simulation;
}

/** Reads for a quarter of an hour in every four, which is enough to see a slow change. */
function days(simulation: Simulation, count: number) {
  for (let period = 0; period < 6 * count; period++) simulation.run(15).skip(225);
  return simulation;
}

const times = <Item>(count: number, item: Item): Item[] => Array(count).fill(item);
type Scenario = [name: string, play: (simulation: Simulation) => Simulation, kind?: string];

const HARMFUL: Scenario[] = [
  ['a spike in a single replica', (s) => replicas(s, spike).run(120)],
  ['a spike in 1 of 2', (s) => replicas(s, spike, steady).run(120)],
  ['a spike in 2 of 3', (s) => replicas(s, spike, spike, steady).run(120)],
  ['a spike in 2 of 50', (s) => replicas(s, spike, spike, ...times(48, steady)).run(75)],
  ['a spike that goes from one pod to the next', (s) => replicas(s, spike, (age) => spike(age - 90), steady).run(120)],
  [
    'a spike during which its node cannot be read',
    (s) =>
      replicas(
        s,
        after((since) => (since > 60 && since < 1200 ? undefined : since < 1260 ? 8 * GIB : 30)),
      ).run(120),
  ],
  ['one run of a job', (s) => runs(s, [...times(10, 30), 8 * GIB, 30]), 'CronJob'],
  ['one long run of a job', (s) => runs(runs(s, times(10, 30)), [8 * GIB], 60), 'CronJob'],
  [
    "a job's bad input and its retries",
    (s) => {
      runs(s, times(10, 30));
      for (let retry = 0; retry < 3; retry++) attempt(s, 'bad', 8 * GIB, LOW_ON_DISK);
      return s;
    },
    'CronJob',
  ],
  [
    'one eviction at a sizeLimit',
    (s) => replicas(s, steady).run(60).end('db-0', atLimit('8Gi')).add('db-1', steady).run(30),
  ],
  [
    'a bad release that gets two of twelve pods evicted',
    (s) =>
      replicas(s, goesTo(8 * GIB), goesTo(8 * GIB), ...times(10, steady))
        .run(62)
        .end('db-0', LOW_ON_DISK)
        .end('db-1', LOW_ON_DISK)
        .run(30),
  ],
  ['a lasting outlier', (s) => replicas(s, goesTo(8 * GIB), steady, steady).run(240)],
  ['an outlier that was there from the start', (s) => replicas(s, () => 8 * GIB, steady, steady).run(120)],
  [
    'a lasting outlier whose peers cannot be read',
    (s) =>
      replicas(
        s,
        goesTo(8 * GIB),
        ...times(
          2,
          after((since) => (since < 600 ? 30 : undefined)),
        ),
      ).run(240),
  ],
  [
    'a log flood in a pod that is then deleted',
    (s) =>
      s
        .add('db-0', steady, { logs: after((since) => since * 10) })
        .run(120)
        .end('db-0', { phase: 'Failed' }),
  ],
  ['a leak', (s) => replicas(s, leak(100)).run(180).end('db-0', LOW_ON_DISK)],
  ['a leak in every replica', (s) => replicas(s, leak(100), leak(100), leak(100)).run(180)],
  ['a leak in one replica of three', (s) => replicas(s, leak(100), steady, steady).run(180)],
  ['a leak with teeth', (s) => replicas(s, leak(100, 300, 2)).run(180)],
  [
    'a leak that evicts one pod after another',
    (s) => replicas(s, leak(100)).run(180).end('db-0', LOW_ON_DISK).add('db-1', leak(100)).run(180),
  ],
];

const REAL: Scenario[] = [
  ['all replicas go to 3Gi and stay there', (s) => replicas(s, ...times(3, goesTo(3 * GIB))).run(90)],
  ['a single replica does', (s) => replicas(s, goesTo(3 * GIB)).run(90)],
  [
    'they get there slowly',
    (s) =>
      replicas(
        s,
        ...times(
          3,
          after((since) => Math.min(3 * GIB, since)),
        ),
      ).run(150),
  ],
  [
    'two of three do, and the node of one often cannot be read',
    (s) =>
      replicas(
        s,
        goesTo(3 * GIB),
        after((since) => (since % 240 === 0 ? undefined : 3 * GIB)),
        steady,
      ).run(90),
  ],
  [
    'it needs that on two nights',
    (s) =>
      replicas(
        s,
        after((since) => (since % (24 * HOUR) < 120 ? 3 * GIB : 30)),
      )
        .run(80)
        .skip(DAY_MINUTES - 28)
        .restart()
        .run(20),
  ],
  ['a nightly job needs it twice', (s) => runs(s, [...times(30, 30), 3 * GIB, 30, 3 * GIB]), 'CronJob'],
];

describe.each([
  ['never restarts', Infinity],
  ['restarts every 47 readings', 47],
])('a monitor that %s', (_, restartsEvery) => {
  const start = (kind?: string) => Object.assign(new Simulation(kind), { restartsEvery });

  it.each(HARMFUL)(
    'gives a 30Mi workload at most 250Mi after %s, and shows the peak',
    (_, play, kind = 'StatefulSet') => {
      const { maxProposed, object } = play(start(kind));
      expect(maxProposed).toBeLessThanOrEqual(250);
      expect(Math.max(...object.status.buckets.map(({ podBytes }: any) => podBytes))).toBeGreaterThan(7 * GIB * MIB);
      expect(object.status.notes).toHaveLength(1);
    },
  );

  it.each(REAL)('learns 3Gi where %s', (_, play, kind = 'StatefulSet') => {
    const { proposed, object } = play(start(kind));
    expect(proposed).toBe(3700);
    expect(object.status.notes).toBeUndefined();
  });

  it('finds a slow leak after three days, and gives back what it had learned of it', () => {
    const simulation = days(
      replicas(start(), (seconds) => 500 + seconds / 60),
      2,
    );
    expect([simulation.isLeaking, simulation.proposed > 2000]).toEqual([false, true]);
    days(simulation, 2);
    expect(simulation.isLeaking).toBe(true);
    expect(simulation.proposed).toBeLessThan(700);
  });
});

it('is not misled by a restart after every reading', () => {
  for (const [, play, kind] of HARMFUL.filter(([name]) => !/job|50|leak (in|with)/.test(name))) {
    expect(play(Object.assign(new Simulation(kind), { restartsEvery: 1 })).maxProposed).toBeLessThanOrEqual(250);
  }
});

describe('a service', () => {
  it('gets its first reading at once', () => {
    expect(new Simulation().add('db-0', () => 900).run(0.5).proposed).toBe(1080);
  });

  it('is followed up a real rise in twenty readings', () => {
    const simulation = replicas(new Simulation(), goesTo(3 * GIB));
    expect(simulation.run(69.5).proposed).toBeLessThan(100);
    expect(simulation.run(0.5).proposed).toBe(3700);
  });

  it.each([
    ['an hour', 60],
    ['a night', 12 * 60],
  ])('goes back down at the first reading after a bad release that lasted %s', (_, minutes) => {
    const simulation = days(
      replicas(new Simulation(), () => 200),
      2,
    ).end('db-0');
    expect(simulation.add('bad', () => 30 * GIB).run(minutes).proposed).toBe(36 * GIB);
    expect(
      simulation
        .end('bad')
        .add('good', () => 200)
        .run(0.5).proposed,
    ).toBe(480);
  });

  it('counts a rise in several steps as one sample', () => {
    const steps = after((since) => (since < HOUR ? 5 * GIB : 30 * GIB));
    const simulation = replicas(new Simulation(), steps).run(180).end('db-0');
    expect(simulation.add('good', steady).run(0.5).proposed).toBeLessThan(100);
  });

  it('keeps a level that has lasted for days through the start-up of its next pod', () => {
    const simulation = days(replicas(new Simulation(), goesTo(3 * GIB)), 2).end('db-0');
    expect(simulation.add('db-1', () => 0).run(2).proposed).toBe(3700);
  });

  it.each([10, 11, 60])('keeps its first level when the monitor and the pod restart after %i minutes', (minutes) => {
    const simulation = new Simulation().add('db-0', () => 900).run(minutes);
    simulation.restart().end('db-0');
    expect(simulation.add('db-1', () => 0).run(2).proposed).toBe(1080);
  });

  it('keeps its request when it is evicted as a bystander, though its last reading lacks its volume', () => {
    const simulation = replicas(new Simulation(), goesTo(900)).run(75);
    expect(simulation.readWithoutVolumes().end('db-0', LOW_ON_DISK).proposed).toBe(1080);
    expect(simulation.isLeaking).toBe(false);
  });

  it('is given a weekly peak from the second week on', () => {
    const weekly = (seconds: number) => (seconds % (7 * 24 * HOUR) < 120 && seconds > HOUR ? 3 * GIB : 30);
    const simulation = replicas(new Simulation(), weekly);
    expect(days(simulation, 8).proposed).toBeLessThan(100);
    expect(days(simulation, 7).proposed).toBe(3700);
    for (let day = 0; day < 14; day++) expect(days(simulation, 1).proposed).toBe(3700);
  });

  it('whose templates differ gets each its own', () => {
    const head = { ...workSpec(), containers: [container('head', mounts('work'))] };
    const simulation = replicas(new Simulation('RayCluster'), steady, steady, steady).add('head', () => 900, {
      spec: head,
    });
    expect(simulation.run(15).object.status.proposal.containers).toEqual({ app: '37Mi', head: '1080Mi' });
  });

  it('keeps the proposal through two renames of the container', () => {
    const simulation = days(
      new Simulation().add('db-0', () => 700),
      1,
    ).end('db-0');
    for (const name of ['server', 'main']) {
      const spec = { ...workSpec(), containers: [container(name, mounts('work'))] };
      simulation
        .skip(5 * DAY_MINUTES)
        .add(name, () => 5, { spec })
        .run(30)
        .end(name);
      expect(simulation.object.status.proposal).toMatchObject({ request: '840Mi', containers: { [name]: '840Mi' } });
    }
  });

  it('is told that log rotation is failing, and not that it needs more', () => {
    const { proposed, object } = new Simulation().add('db-0', steady, { logs: (seconds) => seconds * 10 }).run(60);
    expect(proposed).toBe(97);
    expect(object.status.notes).toEqual([expect.stringMatching(/^Log rotation is failing: one container held 34.9Gi/)]);
  });

  it('that is steady causes one write for each bucket, and forgets a peak that has left the window', () => {
    const simulation = days(
      new Simulation().add('db-0', (seconds) => (seconds < 600 ? 1000 : 100)),
      4,
    );
    const { writes } = simulation;
    days(simulation, 35);
    expect(simulation.object.status).toMatchObject({ peak: '100Mi', proposal: { request: '120Mi' } });
    expect(simulation.object.status.buckets).toHaveLength(10);
    // Two more are for the day on which the early samples expire.
    expect(simulation.writes - writes).toBeLessThanOrEqual(12);
  });
});

describe('a batch workload', () => {
  it('gets twice its peak until three runs have succeeded, and half as much again until thirty have', () => {
    const simulation = new Simulation('CronJob');
    const proposals = times(31, 400).map((size) => runs(simulation, [size]).proposed);
    expect(proposals).toEqual([800, 800, ...times(27, 600), 480, 480]);
  });

  it('is no longer sized by a large first run after two small ones', () => {
    expect(runs(new Simulation('CronJob'), [20 * GIB, 300, 300]).proposed).toBe(900);
  });

  it('is sized by what an evicted run reached, so that its retry gets more', () => {
    expect(attempt(new Simulation('CronJob'), 'first', 10, atLimit('1Gi')).proposed).toBe(2100);
  });

  it('keeps its proposal through a restart between runs, though its init container writes as much', () => {
    const simulation = new Simulation('CronJob');
    const spec = { ...workSpec(), initContainers: [container('fetch')], restartPolicy: 'Never' };
    const { proposed, object } = simulation
      .add('run', () => 400, { spec })
      .run(2)
      .end('run');
    object.status.buckets[0].chargedBytes.fetch = 400 * MIB;
    expect(simulation.restart().run(1).object.status.proposal.containers).toEqual({ app: `${proposed}Mi` });
  });

  it('that version 0.2.0 stored is not cut to the nodes that a pod with no tolerations could use', () => {
    const simulation = runs(new Simulation('CronJob'), [100 * GIB]);
    delete simulation.object.status.scheduling;
    const node = (name: string, size: string, taints: object[]) =>
      simulation.inventory.putNode({ metadata: { name }, spec: { taints }, status: { allocatable: { [DISK]: size } } });
    simulation.restart();
    node('a', '1024Gi', [{ key: 'batch', effect: 'NoSchedule' }]);
    node('small', '20Gi', []);
    expect(simulation.run(1).proposed).toBe(200 * GIB);
  });

  it('keeps a run that ends while its first object is being created', () => {
    const simulation = new Simulation('CronJob');
    const { inventory } = simulation;
    const delivery = vi.spyOn(inventory, 'putUsage').mockImplementation(() => undefined);
    simulation.add('run', () => 400, { spec: { ...workSpec(), restartPolicy: 'Never' } }).run(0.5);
    delivery.mockRestore();
    inventory.removePod('run');
    inventory.putUsage(simulation.object, 'update');
    expect(simulation.end('run').object.status.history.batch.succeeded).toBe(1);
  });

  it('gets as much headroom as the scheduler overpromises, and never both multiplied', () => {
    const simulation = new Simulation('CronJob', { allocatableGiB: 90, usableGiB: 50 });
    expect(runs(simulation, times(2, 400)).proposed).toBe(800);
    expect(runs(simulation, times(30, 400)).proposed).toBe(720);
  });
});

describe('a leak', () => {
  const LAB = { allocatableGiB: 21, usableGiB: 14 };
  const advice = (simulation: Simulation, resources: object) => {
    const spec = { ...workSpec(), containers: [container('app', { ...resources, ...mounts('work') })] };
    const object = {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name: 'db' },
      spec: { template: { spec } },
    };
    const usage = { ...simulation.object, metadata: { ...simulation.object.metadata, namespace: 'team' } };
    return evaluate(object, { cluster: [usage], now: new Date(simulation.now).toISOString() }).findings.map(
      ({ rule, fix }) => `${rule}: ${fix}`,
    );
  };
  const filledItsNode = () =>
    new Simulation('StatefulSet', LAB).add('db-0', fastLeak).run(5.5).end('db-0', LOW_ON_DISK);

  it('that fills its node in five minutes is found, and its next pod gets nothing learned', () => {
    const simulation = filledItsNode();
    expect([simulation.isLeaking, simulation.maxProposed < 50, simulation.proposed]).toEqual([true, true, 0]);
    expect(advice(simulation, requests('50Mi'))).toEqual([
      'disk-leak: fix the leak, and until then set a disk limit of 3600Mi: kubectl set resources statefulset/db -n team -c app ' +
        '--limits=ephemeral-storage=3600Mi --requests=ephemeral-storage=50Mi',
    ]);
  });

  it('stays reported while a limit confines it, and nothing says to raise that limit, even after the fix', () => {
    const simulation = filledItsNode();
    const spec = workSpec(limits('2Gi').resources);
    const evicted = evictedFor('Pod ephemeral local storage usage exceeds the total limit of containers 2Gi. ');
    for (let pod = 1; pod < 30; pod++) simulation.add(`db-${pod}`, fastLeak, { spec }).run(2).end(`db-${pod}`, evicted);
    expect(advice(simulation, limits('2Gi'))).toEqual([
      'disk-leak: fix the leak, and keep the 2Gi limit, which protects the node',
    ]);

    simulation.add('fixed', () => 200, { spec }).run(25);
    expect([simulation.isLeaking, simulation.proposed]).toEqual([false, 240]);
    expect(advice(simulation, limits('2Gi'))).toEqual([]);
  });

  it.each([1, 3])('in one of %i replicas is found after twenty readings of growth', (count) => {
    const simulation = replicas(new Simulation(), leak(100), ...times(count - 1, steady));
    expect(simulation.run(69).isLeaking).toBe(false);
    expect(simulation.run(2).isLeaking).toBe(true);
  });

  it.each([4, 6, 10, 60])('that writes every %i minutes is found by the time that it fills its node', (minutes) => {
    const steps = after((since) => 30 + Math.floor(since / 60 / minutes) * minutes * 50);
    const simulation = replicas(new Simulation('StatefulSet', LAB), steps).run(305).end('db-0', LOW_ON_DISK);
    expect(simulation.isLeaking).toBe(true);
    expect(simulation.proposed).toBeLessThan(minutes < 10 ? 100 : 0.3 * 14 * GIB);
  });

  it('is found below an earlier spike', () => {
    const use = (seconds: number) => (seconds > 600 && seconds < 700 ? 30 * GIB : leak(100)(seconds));
    expect(replicas(new Simulation(), use).run(75).isLeaking).toBe(true);
  });

  it('is found while its replicas are replaced one after another', () => {
    const simulation = new Simulation();
    for (let pod = 0; pod < 12; pod++) {
      simulation.add(`db-${pod}`, (seconds) => seconds).run(4.5);
      if (pod >= 5) simulation.end(`db-${pod - 5}`, atLimit('2Gi'));
    }
    expect(simulation.isLeaking).toBe(true);
  });

  it('that took days to find ends after its fix, though no later pod lives for three days', () => {
    const simulation = replicas(new Simulation(), (seconds) => 500 + seconds / 60);
    expect(days(simulation, 4).end('db-0').isLeaking).toBe(true);
    const reported = times(4, 0).map((_, day) => {
      simulation.add(`fixed-${day}`, () => 500);
      return days(simulation, 1).end(`fixed-${day}`).isLeaking;
    });
    expect([reported[0], reported[1], reported[3]]).toEqual([true, true, false]);
  });

  it('that is cleaned up was a daily export, and is learned though the pod is replaced each day', () => {
    const simulation = new Simulation();
    const exporting = after((since) => (since < 1800 ? 30 + 4 * since : 30));
    const reported = times(3, 0).map((_, day) => {
      const { isLeaking } = simulation.add(`db-${day}`, exporting).run(89);
      simulation.run(30).end(`db-${day}`).skip(DAY_MINUTES);
      return isLeaking;
    });
    expect(reported).toEqual([true, false, false]);
    expect(simulation.proposed).toBeGreaterThan(7 * GIB);
  });

  it('in a service that usually takes over half of its node gets a limit that the node can hold', () => {
    const use = (seconds: number) => 9 * GIB + Math.max(0, seconds - HOUR) * 3;
    const { object } = replicas(new Simulation('StatefulSet', LAB), use).run(80);
    expect(object.status.leakLimit.limit).toMatch(/^1[12]\d{3}Mi$/);
  });

  it('that levels off was a cache, and is learned', () => {
    const simulation = replicas(
      new Simulation(),
      after((since) => Math.min(1000, since)),
    );
    expect(simulation.run(76).isLeaking).toBe(true);
    expect([simulation.run(25).isLeaking, simulation.proposed]).toEqual([false, 1200]);
    expect(advice(simulation, limits('500Mi'))).toEqual(['limit-below-use: set at least 1200Mi']);
  });

  it.each<[string, UseOverTime]>([
    ['a burst', (seconds) => Math.min(seconds, 240) * 10],
    ['a sawtooth', (seconds) => 3 * GIB + (seconds % HOUR) / 3],
    ['logs beside a large file', (seconds) => 420 + Math.min(50, seconds / 6000)],
    ['a nightly peak that grows', (seconds) => (seconds % (24 * HOUR) < 800 ? 1000 + seconds / 300 : 30)],
  ])('is not what %s is called in the long run', (_, use) => {
    const simulation = replicas(new Simulation(), use).run(120).skip(120);
    for (let day = 0; day < 6; day++) expect(days(simulation, 1).isLeaking).toBe(false);
  });

  it('is not what evictions at ever larger limits are called', () => {
    const simulation = new Simulation();
    for (const limit of ['100Mi', '200Mi', '400Mi'])
      simulation
        .add(limit, (seconds) => seconds)
        .run(2)
        .end(limit, atLimit(limit));
    expect([simulation.object.status.evictions, simulation.isLeaking]).toEqual([3, false]);
  });
});
