import { describe, expect, it } from 'vitest';
import { diagnose } from '../../../src/commands/why/diagnosis/diagnose.js';
import { learnedTexts } from '../../../src/commands/why/diagnosis/eviction-order.js';
import { evictionReport, type EvictionReport } from '../../../src/commands/why/eviction-report.js';
import { whyText } from '../../../src/commands/why/report/text.js';
import { DEFAULT_THRESHOLDS, readThresholds } from '../../../src/kube/disk-signals.js';
import { POD_KIND } from '../../../src/kube/object-reference.js';
import { readSummary } from '../../../src/kube/summary.js';
import { nextObject } from '../../../src/monitor/changes.js';
import { Incidents } from '../../../src/monitor/incidents.js';
import { Inventory } from '../../../src/inventory/inventory.js';
import { Policy } from '../../../src/policy/policy.js';
import { PLAIN } from '../../../src/report/style.js';
import { SnapshotBuilder } from '../../../src/snapshot/builder.js';
import { tippedBy } from '../../../src/usage/disk-account.js';
import { readIncident, surplusIncidents, writeIncident, type Incident } from '../../../src/usage/incident.js';
import { readingOf } from '../../../src/usage/readings.js';
import { CAUGHT_UP, EXPORTED, INCIDENT, readingWith, VICTIMS } from '../../support/monitor/host-path-incident.js';

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const DISK = 'ephemeral-storage';
const WEB = VICTIMS[2]!;
const LEGACY = 'legacy-6cb55884f-brnz8';
const WINDOW_MS = 35 * 86_400_000;
const asStored = (object: unknown) => JSON.parse(JSON.stringify(object));
const lowOnDisk = (free: number) =>
  `The node was low on resource: ephemeral-storage. Threshold quantity: 3777756514, available: ${free}. `;

/** The monitor's parts on the recorded node, with a reading every 30 seconds. */
class Node {
  now = Date.parse('2026-12-29T23:16:00Z');
  readonly stored = new Map<string, Incident>();
  thresholds = readThresholds(INCIDENT.configz)!;
  private incidents!: Incidents;
  private inventory!: Inventory;

  constructor(private readonly pods: any[] = INCIDENT.pods) {
    this.restart();
  }

  get sampleTime() {
    return { now: this.now, windowMs: WINDOW_MS, intervalMs: 30_000 };
  }

  get incident(): Incident {
    expect(this.stored.size).toBe(1);
    return [...this.stored.values()][0]!;
  }

  restart() {
    this.incidents = new Incidents(() => [...this.stored.values()].filter(({ end }) => end === undefined));
    this.inventory = new Inventory({
      sampleTime: () => this.sampleTime,
      policy: () => new Policy(),
      onEviction: (pod, eviction) => this.incidents.addEviction(pod, eviction, this.sampleTime),
      onPod: (pod, object) => this.incidents.addPod(pod, object),
    });
    this.inventory.putNode(INCIDENT.node);
    for (const pod of this.pods) this.inventory.putPod(pod);
    this.inventory.starting = false;
  }

  /** Undefined is a round in which the kubelet cannot be read. */
  read(...replies: (object | undefined)[]): this {
    for (const reply of replies) {
      this.now += 30_000;
      const [node, pods] = [this.inventory.nodes.get('lab-node')!, this.inventory.podsOn('lab-node')];
      const summary = reply && readSummary(asStored(reply));
      for (const pod of summary ? pods : []) {
        const stats = pod.statsIn(summary!);
        const use = stats && readingOf(stats, pod.shape, { allocatable: undefined, logBudget: BigInt(50 * MIB) });
        if (use) pod.workload.addReading(pod, use, this.sampleTime);
      }
      if (summary) node.sample(summary, this.thresholds, pods, this.sampleTime);
      if (summary) this.incidents.addReading(node, { summary, thresholds: this.thresholds }, pods, this.sampleTime);
      for (const each of this.incidents.settle(this.sampleTime)) {
        this.stored.set(each.name, readIncident(asStored(writeIncident(each)), this.now)!);
      }
      this.inventory.settle();
    }
    return this;
  }

  evict(name: string, message: string): this {
    const conditions = [{ lastTransitionTime: new Date((this.now += 5000)).toISOString() }];
    const pod = this.pods.find(({ metadata }) => metadata.name === name);
    this.inventory.putPod({ ...pod, status: { phase: 'Failed', reason: 'Evicted', message, conditions } });
    return this;
  }

  evictAsRecorded(): this {
    for (const { metadata, status } of INCIDENT.evictedPods) this.evict(metadata.name, status.message);
    return this;
  }

  /** What `why` makes of what is stored. */
  report(name: string, reader: 'admin' | 'tenant' = 'admin'): EvictionReport {
    const { namespace } = this.pods.find(({ metadata }) => metadata.name === name).metadata;
    const snapshot = new SnapshotBuilder(new Policy(), {}, {}, this.now, { gaps: () => [], kubectlFlags: [] });
    for (const workload of this.inventory.allWorkloads()) {
      if (reader === 'tenant' && workload.namespace !== namespace) continue;
      snapshot.histories.put(asStored(nextObject(workload, { headroomPerMille: 200 }, this.sampleTime).object ?? {}));
    }
    if (reader === 'admin') snapshot.incidents = [...this.stored.values()].reverse();
    return evictionReport(snapshot, { kind: POD_KIND, name, namespace });
  }
}

const BEFORE = INCIDENT.summaryBefore;
const layersBefore = BEFORE.pods.reduce((sum: number, pod: any) => sum + pod['ephemeral-storage'].usedBytes, 0);

describe.each([
  ['sees the full disk', [BEFORE, BEFORE, INCIDENT.summaryAfter]],
  ['has no reading between the write and the evictions', [BEFORE, BEFORE]],
])('the recorded incident, where the monitor %s', (_, readings) => {
  const play = () =>
    new Node()
      .read(...readings)
      .evictAsRecorded()
      .read(CAUGHT_UP, CAUGHT_UP);

  it('charges the last write to its pod, although no reading of the full disk did', () => {
    const { disk, evicted, hostPathWriters, end } = play().incident;
    expect(disk).toMatchObject({ signal: 'imagefs.available', threshold: 3777756514n });
    expect(disk!.worst).toMatchObject({
      free: BigInt(INCIDENT.summaryAfter.node.fs.availableBytes),
      pods: BigInt(layersBefore + EXPORTED),
      images: disk!.before.images,
      other: disk!.before.other,
    });
    expect(tippedBy(disk!)).toMatchObject({ by: { namespace: 'batch', name: 'export' }, grown: BigInt(EXPORTED) });
    expect(hostPathWriters).toMatchObject([{ namespace: 'kube-system', name: 'filler', paths: ['/var/hostlogs'] }]);
    expect(evicted.map(({ pod }) => pod)).toEqual(VICTIMS);
    expect(end).toBeDefined();
  });

  it('blames the uncharged disk, and gives a tenant the same parts without names', () => {
    const node = play();
    const [admin, tenant] = [node.report(WEB), node.report(WEB, 'tenant')];
    expect(diagnose(admin)).toMatchObject({ kind: 'uncharged', fix: expect.stringContaining('/var/hostlogs') });
    expect(diagnose(tenant).cause).toBe(diagnose(admin).cause);
    expect(tenant.disk!.account.worst).toEqual(admin.disk!.account.worst);
    const text = whyText(tenant, diagnose(tenant), PLAIN);
    expect(text).toContain('A pod in another namespace, which grew by 1.86Gi');
    expect(text).not.toMatch(/batch|export|filler|hostlogs|graceful/);
  });
});

describe('an eviction that the monitor has not recorded', () => {
  const evicted = () => new Node().read(BEFORE, BEFORE).evictAsRecorded();

  it('is to be asked about again, and then has its cause', () => {
    const node = evicted();
    expect(diagnose(node.report(WEB))).toMatchObject({ kind: 'unknown', fix: 'Ask again in three minutes.' });
    node.read(...Array(6).fill(CAUGHT_UP));
    expect(diagnose(node.report(WEB)).kind).toBe('uncharged');
  });

  it("is explained from the kubelet's message once those minutes have passed", () => {
    const node = evicted();
    node.now += 3 * 60_000;
    expect(diagnose(node.report(WEB)).cause).toMatch(/^This pod used 900Mi .* was not recorded/);
  });
});

describe('the cause of disk pressure', () => {
  /** The recorded node without what its hostPath held, which leaves 18.7Gi free. */
  const clean = (changes = {}) => readingWith({ hostPath: -14 * GIB, ...changes });
  const fill = (full: any, victim = WEB, pods?: any[]) =>
    new Node(pods)
      .read(clean(), clean(), full)
      .evict(victim, lowOnDisk(full.node.fs.availableBytes))
      .read(...Array(5).fill(full));

  it.each([
    ['uncharged', { hostPath: 2 * GIB }, /charged to no pod/, /var\/hostlogs/],
    ['images', { images: 16 * GIB }, /16.2Gi of its 23.5Gi disk was taken by images/, /imageGCHighThresholdPercent/],
    [
      'another-pod',
      { wrote: { export: 16 * GIB } },
      /Pod batch\/export used 16Gi and requested 4Gi/,
      /It needs 32Gi.*half of a node/,
    ],
  ])('is %s', (kind, changes, cause, fix) => {
    const diagnosis = diagnose(fill(clean(changes)).report(WEB));
    expect(diagnosis).toMatchObject({ kind, cause: expect.stringMatching(cause), fix: expect.stringMatching(fix) });
  });

  it('is a request that is too small, where the pod has long used that much', () => {
    const steady = readingWith({ hostPath: -14 * GIB, wrote: { [WEB]: 6 * GIB, export: 4 * GIB } });
    const pods = structuredClone(INCIDENT.pods);
    pods.find(({ metadata }: any) => metadata.name === 'export').spec.containers[0].resources.requests[DISK] = '10Gi';
    const full = clean({ wrote: { [WEB]: 6 * GIB, export: 10 * GIB } });
    const node = new Node(pods)
      .read(...Array(25).fill(steady), full)
      .evict(WEB, lowOnDisk(full.node.fs.availableBytes));
    expect(diagnose(node.read(full).report(WEB))).toMatchObject({
      kind: 'request',
      cause: expect.stringMatching(/^This pod used 6.88Gi and requested 50Mi/),
      fix: 'Raise the ephemeral-storage request of Deployment/written to 8500Mi.',
    });
  });

  it('is a jump, which needs a limit, where a workload with a history suddenly writes far more', () => {
    const full = clean({ wrote: { [WEB]: 16 * GIB } });
    const node = new Node().read(...Array(30).fill(clean()), full).evict(WEB, lowOnDisk(full.node.fs.availableBytes));
    expect(diagnose(node.read(full).report(WEB))).toMatchObject({
      kind: 'jump',
      fix: expect.stringMatching(/Give it an ephemeral-storage limit.*request of 1080Mi does not cover/),
    });
  });

  it('is the size of the disk, where all pods keep to their requests', () => {
    const pods = structuredClone(INCIDENT.pods);
    for (const { metadata, spec } of pods) {
      spec.containers[0].resources = {
        requests: { 'ephemeral-storage': metadata.name === 'export' ? '16Gi' : '900Mi' },
      };
    }
    expect(diagnose(fill(clean({ wrote: { export: 16 * GIB } }), WEB, pods).report(WEB)).kind).toBe('disk-size');
  });

  it("does not name another tenant's pod", () => {
    const diagnosis = diagnose(fill(clean({ wrote: { export: 16 * GIB } })).report(WEB, 'tenant'));
    expect(diagnosis).toMatchObject({
      kind: 'another-pod',
      cause: expect.stringMatching(/^A pod in another namespace/),
    });
    expect(JSON.stringify(diagnosis)).not.toMatch(/batch|export/);
  });

  it('is inodes, which no request counts', () => {
    const full = clean({ files: { [LEGACY]: 1_500_000 } });
    const message = 'The node was low on resource: inodes. Threshold quantity: 78643, available: 64704. ';
    const report = new Node().read(clean(), full).evict(WEB, message).read(full).report(WEB);
    expect(report.disk!.account.signal).toMatch(/inodesFree$/);
    expect(diagnose(report)).toMatchObject({
      kind: 'inodes',
      cause: `Pod shop/${LEGACY} held 1,500,017 of the disk's 1,572,864 inodes.`,
    });
  });

  it('names a slow leak as what tipped it, and not the pod that wrote most in the last half minute', () => {
    const leak = Array.from({ length: 118 }, (_, step) => readingWith({ wrote: { [LEGACY]: step * 10 * MIB } }));
    const full = readingWith({ wrote: { [LEGACY]: 1180 * MIB, export: 50 * MIB } });
    expect(tippedBy(new Node().read(...leak, full).incident.disk!).by).toMatchObject({ name: LEGACY });
  });

  it('does not charge a pod for what it wrote later, into the space that evictions freed', () => {
    const full = readingWith({ hostPath: 1.5 * GIB });
    const node = new Node().read(BEFORE, BEFORE, full).evict(WEB, lowOnDisk(full.node.fs.availableBytes));
    node.read(readingWith({ hostPath: 1.5 * GIB, gone: [WEB], wrote: { export: 100 * MIB } }));
    expect(tippedBy(node.incident.disk!).by).toBe('other');
  });
});

describe('a write that the kubelet never measures', () => {
  const clean = (changes = {}) => readingWith({ hostPath: -14 * GIB, ...changes });
  const withEmptyDir = structuredClone(INCIDENT.pods);
  withEmptyDir.find(({ metadata }: any) => metadata.name === WEB).spec.volumes.push({ name: 'work', emptyDir: {} });
  const full = readingWith({ hostPath: 2 * GIB });
  /** The disk is full, and no pod is charged for it. Two pods are evicted, and then the disk is as `after` says. */
  const play = (pods: any[], ...after: object[]) =>
    new Node(pods)
      .read(clean(), readingWith({ hostPath: -5 * GIB }), full)
      .evict(VICTIMS[0]!, lowOnDisk(full.node.fs.availableBytes))
      .evict(WEB, lowOnDisk(full.node.fs.availableBytes + 150 * MIB))
      .read(...after, ...Array(5).fill(after.at(-1)));
  const gone = [VICTIMS[0]!, WEB];

  it('is put down to the pod whose eviction freed it, as likely and not as certain', () => {
    const node = play(withEmptyDir, clean({ gone }));
    expect(node.incident.disk!.worst.other).toBeLessThan(3 * GIB);
    for (const reader of ['admin', 'tenant'] as const) {
      expect(diagnose(node.report(WEB, reader)).cause).toMatch(/^This pod may have used 16.9Gi.* not certain/);
    }
  });

  it('leaves no doubt about a pod whose use was mostly measured', () => {
    const leaking = (measured: number) => readingWith({ hostPath: -12.5 * GIB, wrote: { [WEB]: measured * GIB } });
    const node = new Node(withEmptyDir).read(clean(), leaking(13), leaking(14.5));
    node.evict(WEB, lowOnDisk(leaking(14.5).node.fs.availableBytes)).read(clean({ gone: [WEB] }));
    expect(diagnose(node.report(WEB)).cause).toMatch(/^This pod used 16.9Gi and requested 50Mi/);
  });

  it.each([
    ['that pod has no emptyDir', INCIDENT.pods, [clean({ gone })]],
    ['a pod with a hostPath has gone too', withEmptyDir, [clean({ gone: [...gone, 'filler'] })]],
    ['another pod has ended too', withEmptyDir, [clean({ gone: [...gone, 'export'] })]],
    [
      'it goes after the evictions made room',
      withEmptyDir,
      [readingWith({ hostPath: 2 * GIB, gone }), clean({ gone })],
    ],
  ])('is put down to nobody if %s', (_, pods, after) => {
    for (const reader of ['admin', 'tenant'] as const) {
      expect(diagnose(play(pods, ...after).report(WEB, reader))).toMatchObject({
        kind: 'unknown',
        cause: expect.stringMatching(/^16Gi was written just before.* any pod/),
      });
    }
  });

  it('is likely, and not certain, to be in a hostPath volume if it has stayed for a minute', () => {
    const filled = readingWith({});
    const node = new Node().read(clean(), filled, filled, INCIDENT.summaryAfter).evictAsRecorded().read(CAUGHT_UP);
    for (const reader of ['admin', 'tenant'] as const) {
      expect(diagnose(node.report(WEB, reader))).toMatchObject({
        kind: 'uncharged',
        cause: expect.stringMatching(/^16.5Gi .* charged to no pod.* not certain: 14Gi of it/),
      });
    }
    expect(diagnose(node.report(WEB)).fix).toContain('/var/hostlogs (pod kube-system/filler');
  });

  it('is put down to hostPath volumes only once the kubelet has had time to measure the pods', () => {
    const node = new Node().read(clean(), full).evict(WEB, lowOnDisk(full.node.fs.availableBytes)).read(full);
    expect(diagnose(node.report(WEB)).cause).toMatch(/^It is too soon to tell/);
    node.read(...Array(4).fill(full));
    expect([diagnose(node.report(WEB)).kind, diagnose(node.report(WEB, 'tenant')).kind]).toEqual([
      'uncharged',
      'uncharged',
    ]);
  });
});

describe('the eviction order', () => {
  const clean = (changes = {}) => readingWith({ hostPath: -14 * GIB, ...changes });
  function evictedBeside(requests: Record<string, string>, learned: string[]) {
    const pods = structuredClone(INCIDENT.pods);
    for (const { metadata, spec } of pods) {
      const request = requests[metadata.name] ?? '900Mi';
      spec.containers[0].resources = { requests: { 'ephemeral-storage': request } };
      const defaulted = `container/${spec.containers[0].name}=${request} (learned)`;
      if (learned.includes(metadata.name)) metadata.annotations = { 'ephemeral-guard/defaulted': defaulted };
    }
    const full = clean({ wrote: { export: 16 * GIB } });
    return new Node(pods).read(clean(), full).evict(WEB, lowOnDisk(full.node.fs.availableBytes)).read(full);
  }

  it('is not said to have reached a pod last, where that was within its request', () => {
    const report = evictedBeside({ export: '15500Mi', [WEB]: '1Gi' }, []).report(WEB);
    const diagnosis = diagnose(report);
    expect(whyText(report, diagnosis, PLAIN).replace(/\s+/g, ' ')).toContain('the least room left in its request');
    expect(learnedTexts(report)).toEqual([]);
    // The recorded node's pods can use 17.3Gi, and its allocatable disk is 21.1Gi.
    expect(diagnosis).toMatchObject({ kind: 'disk-size', fix: expect.stringMatching(/^Reserve 4Gi/) });
  });

  it("is put down to a neighbour's learned request, which a tenant sees without its name", () => {
    const node = evictedBeside({ export: '16Gi' }, ['export']);
    expect(learnedTexts(node.report(WEB))).toEqual([expect.stringMatching(/^Pod batch\/export used 16Gi.* 16Gi that/)]);
    expect(learnedTexts(node.report(WEB, 'tenant'))).toEqual([
      expect.stringMatching(/^A pod in another namespace used/),
    ]);
  });

  it("is put down to the pod's own learned request", () => {
    expect(learnedTexts(evictedBeside({ export: '16Gi', [WEB]: '500Mi' }, [WEB]).report(WEB, 'tenant'))).toEqual([
      'The request of this pod, 500Mi, was learned by ephemeral-guard, and was too small.',
    ]);
  });
});

describe('an eviction at a limit', () => {
  function evictedWithLogs(logs: number, limit: string): EvictionReport {
    const reading = readingWith({});
    const pod = reading.pods.find(({ podRef }: any) => podRef.name === 'export');
    pod.containers[0].logs.usedBytes += logs;
    pod['ephemeral-storage'].usedBytes += logs;
    const message = `Container app exceeded its local ephemeral storage limit "${limit}". `;
    return new Node().read(reading).evict('export', message).read(BEFORE).report('export');
  }

  it('is put down to logs that rotation keeps, or that it fails to remove', () => {
    expect(diagnose(evictedWithLogs(29 * MIB, '30Mi'))).toMatchObject({
      cause: expect.stringContaining('Most of that was logs, of which the kubelet keeps up to 50Mi'),
      fix: 'Raise the ephemeral-storage limit of container "app" to 60Mi.',
    });
    expect(diagnose(evictedWithLogs(900 * MIB, '1Gi'))).toMatchObject({
      cause: expect.stringContaining('900Mi of logs, so rotation is failing'),
      fix: expect.stringContaining('containerLogMaxWorkers'),
    });
  });

  it('gets no larger limit where the use has kept growing', () => {
    const name = 'honest-7dbcddb88b-nn8wz';
    const node = new Node().read(...Array(30).fill(BEFORE));
    for (let step = 1; step <= 25; step++) node.read(readingWith({ wrote: { [name]: step * 36 * MIB } }));
    node.evict(name, 'Container app exceeded its local ephemeral storage limit "1200Mi". ').read(BEFORE);
    expect(diagnose(node.report(name))).toMatchObject({ kind: 'leak', fix: expect.stringMatching(/^Fix the leak/) });
  });
});

describe('a DiskIncident', () => {
  it('is one for pressure that comes and goes, and another for the next', () => {
    const full = INCIDENT.summaryAfter;
    const node = new Node().read(BEFORE, full, BEFORE, full, BEFORE);
    expect(node.incident.evictionCount).toBe(0);
    expect(node.read(...Array(7).fill(BEFORE), full).stored.size).toBe(2);
  });

  it('is carried on by a monitor that restarts, with what the first one saw', () => {
    const node = new Node().read(BEFORE, BEFORE, INCIDENT.summaryAfter).evict(VICTIMS[0]!, lowOnDisk(3e9));
    const { disk } = node.read(INCIDENT.summaryAfter).incident;
    node.restart();
    node.read(INCIDENT.summaryAfter).evict(WEB, lowOnDisk(3.2e9)).read(BEFORE);
    expect(node.incident).toMatchObject({ disk, evictionCount: 2, end: node.now });
  });

  it('is given an end if the pressure ended while no monitor ran', () => {
    const node = new Node().read(BEFORE, INCIDENT.summaryAfter);
    node.restart();
    expect(node.read(BEFORE).incident.end).toBe(node.now);
  });

  it('lists the evictions where the kubelet cannot be read, and ends', () => {
    const node = new Node()
      .read(undefined)
      .evictAsRecorded()
      .read(...Array(7).fill(undefined));
    expect(node.incident).toMatchObject({ disk: undefined, evictionCount: 3, end: expect.any(Number) });
  });

  it('is not opened by thresholds that are only assumed', () => {
    const node = Object.assign(new Node(), { thresholds: DEFAULT_THRESHOLDS }).read(BEFORE, INCIDENT.summaryAfter);
    expect(node.stored.size).toBe(0);
    expect(node.evictAsRecorded().read(CAUGHT_UP).incident.disk?.signal).toBe('imagefs.available');
  });

  it('expires with the window, and beyond ten for a node those without evictions go first', () => {
    const at = (start: number, evictionCount = 1, node = 'a') => ({
      name: `${node}${start}`,
      node,
      start,
      end: start,
      evictionCount,
    });
    const all = [at(1), ...Array.from({ length: 10 }, (_, index) => at(100 + index)), at(200, 0), at(201, 0, 'b')];
    expect(surplusIncidents(all, 250, 200).map(({ name }) => name)).toEqual(['a1', 'a200']);
    const fleet = Array.from({ length: 1002 }, (_, index) => at(index + 1, 1, `n${index}-`));
    expect(surplusIncidents(fleet, 2000, WINDOW_MS).map(({ start }) => start)).toEqual([1, 2]);
  });

  it('is read without what is malformed', () => {
    const node = new Node().read(BEFORE, INCIDENT.summaryAfter).evictAsRecorded().read(CAUGHT_UP);
    const object = asStored(writeIncident(node.incident));
    object.status.disk.worst.free += 1;
    object.status.evicted[0].name = 'x\u001b[2J';
    object.status.hostPathWriters[0].paths = ['/a\nb', 7];
    expect(readIncident(object, node.now)).toMatchObject({
      ...{ disk: undefined, evictionCount: 3, hostPathWriters: [{ paths: ['/a\\nb'] }] },
      evicted: VICTIMS.slice(1).map((pod) => ({ pod })),
    });
  });
});
