import { expect, it } from 'vitest';
import { Inventory } from '../../../src/inventory/inventory.js';
import { readThresholds } from '../../../src/kube/disk-signals.js';
import { readSummary } from '../../../src/kube/summary.js';
import { PoolSizes } from '../../../src/monitor/pool-sizes.js';
import { Policy } from '../../../src/policy/policy.js';
import { INCIDENT } from '../../support/monitor/host-path-incident.js';
import { reservePod } from '../../support/objects.js';

const GIB = 2 ** 30;
const sampleTime = { now: Date.parse('2026-12-29T23:16:00Z'), windowMs: 35 * 86_400_000, intervalMs: 30_000 };

it('counts a reserve only once its pod runs, as the commands do', () => {
  const inventory = new Inventory({ sampleTime: () => sampleTime, policy: () => new Policy(), onEviction() {} });
  inventory.putNode(INCIDENT.node);
  const node = inventory.nodes.get('lab-node')!;
  node.sample(readSummary(INCIDENT.summaryBefore), readThresholds(INCIDENT.configz)!, new Set(), sampleTime);
  const sizes = new PoolSizes(
    inventory,
    () => [],
    () => sampleTime.now,
  );
  const reservedIn = (phase: string) => {
    inventory.putPod(reservePod(phase, { nodeName: 'lab-node' }));
    return sizes.current(200)[0]!.reserved;
  };
  expect([reservedIn('Pending'), reservedIn('Running')]).toEqual([0, 5 * GIB]);
});
