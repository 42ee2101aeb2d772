import { describe, expect, it } from 'vitest';
import { readSummary } from '../../../src/kube/summary.js';
import { nextObject, reviewKey, urgencyOf } from '../../../src/monitor/changes.js';
import { Inventory } from '../../../src/monitor/inventory.js';
import { limitWarning } from '../../../src/monitor/warnings.js';
import { workSpec } from '../../support/monitor/monitor-cluster.js';
import { MIB, podStats, summaryOf } from '../../support/monitor/pod-stats.js';

const START = Date.parse('2026-06-02T00:00:00Z');
const SETTINGS = { headroomPerMille: 200, quota: undefined };
const LOW_ON_DISK = {
  phase: 'Failed',
  reason: 'Evicted',
  message: 'The node was low on resource: ephemeral-storage. ',
};

/** The monitor's pure part, on a clock of the test's. One workload, sampled every 30 seconds. */
class Simulation {
  seconds = 0;
  object: any;
  writes = 0;
  readonly warnings: { seconds: number; message: string }[] = [];
  inventory = this.newInventory();
  private readonly pods = new Map<string, { object: any; use: (seconds: number) => number }>();

  private get moment() {
    return { now: START + this.seconds * 1000, windowMs: 35 * 86_400_000, intervalMs: 30_000 };
  }

  private newInventory() {
    return new Inventory({ moment: () => this.moment, groupByLabels: () => [], onEviction() {} });
  }

  /** `use` gives the mebibytes in its emptyDir. */
  add(name: string, use: (seconds: number) => number, spec: object = workSpec(), annotations = {}) {
    const ownerReferences = [{ kind: 'StatefulSet', name: 'db', controller: true }];
    const creationTimestamp = new Date(this.moment.now).toISOString();
    const metadata = { name, uid: name, namespace: 'shop', ownerReferences, creationTimestamp, annotations };
    this.pods.set(name, { object: { metadata, spec: { ...spec, nodeName: 'a' } }, use });
    this.inventory.putPod(this.pods.get(name)!.object);
    return this;
  }

  end(name: string, status: object) {
    this.inventory.putPod({ ...this.pods.get(name)!.object, status });
    this.pods.delete(name);
    return this.run(0);
  }

  restart() {
    this.inventory = this.newInventory();
    this.inventory.putUsage(this.object, 'list');
    for (const { object } of this.pods.values()) this.inventory.putPod(object);
    return this;
  }

  run(minutes: number) {
    this.inventory.starting = false;
    for (const end = this.seconds + minutes * 60; this.seconds <= end; this.seconds += 30) {
      const entries = [...this.pods].map(([uid, { use }]) =>
        podStats(uid, { app: 0 }, { work: Math.round(use(this.seconds)) }),
      );
      const summary = readSummary(summaryOf(entries))!;
      for (const pod of this.inventory.pods.values()) {
        const stats = pod.statsIn(summary);
        if (stats === undefined) continue;
        const warning = limitWarning(pod, pod.sample(stats, 'single', this.moment.now), this.moment.now, 200);
        if (warning) this.warnings.push({ seconds: this.seconds, message: warning.message });
        pod.workload.record(pod, stats, 1n << 40n, this.moment);
      }
      this.inventory.settle(this.moment);
      this.store();
    }
    return this;
  }

  private store() {
    for (const workload of this.inventory.allWorkloads()) {
      if (!urgencyOf(workload, SETTINGS, this.moment)) continue;
      const next: any = nextObject(workload, SETTINGS, this.moment);
      if (typeof next !== 'string') {
        const metadata = { ...next.metadata, uid: 'usage', generation: ++this.writes };
        this.inventory.putUsage((this.object = JSON.parse(JSON.stringify({ ...next, metadata }))), 'update');
      }
      workload.markReviewed(reviewKey(workload, SETTINGS), workload.observed, this.moment);
    }
  }
}

const LIMITED = workSpec({}, '1000Mi');
const perMinute = (mebibytes: number) => (seconds: number) => (seconds / 60) * mebibytes;

describe('NearEvictionLimit', () => {
  // The kubelet measures a volume every one to two minutes, and evicts on the first value above the limit.
  it.each([60, 75, 90, 105, 120].flatMap((period) => [0, 10, 20].map((offset) => [period, offset])))(
    'comes a minute before a pod fills its limit in five, if the volume is measured every %i s from %i s before the first sample',
    (period, offset) => {
      const measured = (seconds: number) => perMinute(200)(Math.floor((seconds + offset) / period) * period);
      const evictedAt = (Math.floor(300 / period) + 1) * period - offset;
      const [first] = new Simulation().add('db-0', measured, LIMITED).run(6).warnings;
      expect(evictedAt - first!.seconds).toBeGreaterThanOrEqual(60);
    },
  );

  it('gives the use, the limit, the time left and what to change', () => {
    expect(new Simulation().add('db-0', perMinute(200), LIMITED).run(2).warnings[0]!.message).toBe(
      'emptyDir "work" uses 300Mi of its 1000Mi sizeLimit (30%). At this rate the pod is evicted in about 4 minutes. ' +
        'Write less, or raise its sizeLimit to at least 1200Mi, and more if it keeps growing.',
    );
  });

  it.each<[string, (seconds: number) => number]>([
    ['is steady at half its limit', () => 500],
    ['writes half its limit at once', (seconds) => (seconds < 60 ? 0 : 500)],
    ['is sampled in the middle of such a burst', (seconds) => Math.min(500, seconds * 10)],
    ['grows too slowly to get there in ten minutes', (seconds) => 300 + perMinute(15)(seconds)],
  ])('does not come for a pod that %s', (_, use) => {
    expect(new Simulation().add('db-0', use, LIMITED).run(30).warnings).toEqual([]);
  });

  it('does not come again for use that rises and falls within what was seen before', () => {
    const { warnings } = new Simulation().add('db-0', (seconds) => (seconds % 300) * 2, LIMITED).run(30);
    expect(warnings.filter(({ seconds }) => seconds >= 300)).toEqual([]);
  });
});

describe('the proposal', () => {
  it('leaves out a leak, also after a restart and once the pod is evicted, while the peak shows it', () => {
    const simulation = new Simulation().add('db-0', (seconds) => 100 + perMinute(20)(seconds));
    const expectLeak = (peak: number) => {
      const { buckets, ...status } = simulation.object.status;
      expect(buckets[0].podBytes / MIB).toBeGreaterThan(peak * 0.98);
      // Its first three rises, to 130Mi, could have been a start-up.
      expect(status).toMatchObject({ leakSuspected: true, proposal: { request: '156Mi' } });
      expect(status.notes).toEqual([expect.stringMatching(/"db-0" kept growing, which looks like a leak/)]);
    };
    simulation.run(45);
    expectLeak(1000);
    simulation.restart().run(45).end('db-0', LOW_ON_DISK);
    expectLeak(1900);
  });

  it('counts growth that levels off', () => {
    const simulation = new Simulation().add('db-0', (seconds) => Math.min(1000, perMinute(50)(seconds)));
    expect(simulation.run(15).object.status.leakSuspected).toBe(true);
    const { proposal, leakSuspected, notes } = simulation.run(10).object.status;
    expect([proposal.request, leakSuspected, notes]).toEqual(['1200Mi', undefined, undefined]);
  });

  it('counts a job that grows and then finishes', () => {
    const simulation = new Simulation().add('db-0', perMinute(20), { ...workSpec(), restartPolicy: 'Never' });
    expect(simulation.run(50).object.status.leakSuspected).toBeUndefined();
    expect(simulation.end('db-0', { phase: 'Succeeded' }).object.status.proposal.request).toBe('1200Mi');
  });

  it('is not raised by one of a hundred replicas that runs away, but is when all of them grow', () => {
    const simulation = new Simulation().add('db-0', (seconds) => Math.min(9000, 100 + perMinute(900)(seconds)));
    for (let index = 1; index < 100; index++) simulation.add(`db-${index}`, (seconds) => (seconds < 1800 ? 100 : 200));
    expect(simulation.run(25).object.status).toMatchObject({ peak: '8.79Gi', proposal: { request: '120Mi' } });
    expect(simulation.run(10).object.status.proposal.request).toBe('240Mi');
  });

  it('follows a single replica whose new release needs far more', () => {
    const simulation = new Simulation();
    for (const [index, size] of [1, 1, 1, 420].entries()) {
      simulation
        .add(`db-${index}`, () => size)
        .run(2)
        .end(`db-${index}`, { phase: 'Succeeded' });
    }
    expect(simulation.object.status.proposal.request).toBe('504Mi');
  });

  it('falls once a peak has left the window, though the same pod still runs, with one write for each bucket', () => {
    const simulation = new Simulation().add('db-0', (seconds) => (seconds < 600 ? 1000 : 100)).run(20);
    for (let day = 0; day < 39; day++) {
      simulation.seconds += 86_400;
      simulation.run(1);
    }
    expect(simulation.object.status).toMatchObject({ peak: '100Mi', proposal: { request: '120Mi' } });
    expect(simulation.object.status.buckets).toHaveLength(10);
    expect(simulation.writes).toBeLessThanOrEqual(13);
  });
});

it.each([
  ['shop', 900n << 20n],
  ['bank', undefined],
])('gives a mirror pod in shop the statistics of a static pod in %s: %s', (namespace, expected) => {
  const { inventory } = new Simulation().add('mirror', () => 0, LIMITED, { 'kubernetes.io/config.mirror': 'static' });
  const stats = { ...podStats('static', {}, { work: 900 }), podRef: { uid: 'static', namespace } };
  expect(
    inventory.pods
      .get('mirror')!
      .statsIn(readSummary(summaryOf([stats]))!)
      ?.volumes.get('work'),
  ).toBe(expected);
});
