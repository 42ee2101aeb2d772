import type { Webhook } from '../test/support/webhook/webhook.js';
import { loadOn } from './load.js';
import { median } from './measure.js';
import { cpuSeconds } from './servers.js';

// Two processes of one program differ by a few percent for their whole lives, as their code is compiled differently.
const COPIES = 2;
// Each server needs about ten seconds of the core before its code is all compiled.
const WARM_UP_ROUNDS = 24;
const ROUNDS = 20;

export async function copiesOf(start: () => Promise<Webhook>): Promise<Webhook[]> {
  const servers: Webhook[] = [];
  while (servers.length < COPIES) servers.push(await start());
  return servers;
}

async function requestsPerCpuSecond(servers: Webhook[], file: string): Promise<number> {
  const used = () => servers.reduce((total, server) => total + cpuSeconds(server), 0);
  const before = used();
  const results = await Promise.all(servers.map((server) => loadOn(server.url, file)()));
  return results.reduce((total, { requests }) => total + requests, 0) / (used() - before);
}

/**
 * Compares webhooks whose speeds are close. Running them in turn cannot, since the machine's own speed drifts by more.
 * So all run at once on one core, and each is charged the time that it used.
 */
export async function sideBySide(ours: Webhook[], theirs: Webhook[], file: string) {
  const rounds: [number, number][] = [];
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    const speeds = await Promise.all([requestsPerCpuSecond(ours, file), requestsPerCpuSecond(theirs, file)]);
    if (round >= 0) rounds.push(speeds);
  }
  const ratio = median(rounds.map(([our, their]) => our / their));
  const [our, their] = [0, 1].map((side) => median(rounds.map((speeds) => speeds[side]!)).toFixed(0));
  return { ratio, result: `${(ratio * 100).toFixed(1)}% (${our} against ${their} for each second of CPU)` };
}
