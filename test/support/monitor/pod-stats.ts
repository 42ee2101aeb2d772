import { truth } from '../truth.js';

export const MIB = 1 << 20;

const RECORDED = truth('stats-summary.json');
const [RECORDED_POD] = RECORDED.pods;
const ETC_HOSTS_BYTES = 4096;

/** A recorded pod's entry in the Summary API, with other names and sizes. Sizes are in mebibytes. */
export function podStats(uid: string, layers: Record<string, number>, volumes: Record<string, number> = {}) {
  const [container] = RECORDED_POD.containers;
  const total = [...Object.values(layers), ...Object.values(volumes)].reduce(
    (sum, size) => sum + size * MIB,
    ETC_HOSTS_BYTES,
  );
  return {
    ...RECORDED_POD,
    podRef: { ...RECORDED_POD.podRef, uid },
    containers: Object.entries(layers).map(([name, size]) => ({
      ...container,
      name,
      rootfs: { ...container.rootfs, usedBytes: size * MIB },
    })),
    volume: Object.entries(volumes).map(([name, size]) => ({ ...RECORDED_POD.volume[0], name, usedBytes: size * MIB })),
    'ephemeral-storage': { ...RECORDED_POD['ephemeral-storage'], usedBytes: total },
  };
}

export const summaryOf = (pods: object[]) => ({ node: RECORDED.node, pods });
