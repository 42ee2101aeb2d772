/** The first minor version in which each behaviour holds, with the default feature gates. */
const SINCE = {
  /** `spec.resources` is a field of a pod. Before, strict kubectl refuses it. */
  knowsPodLevelResources: 32,
  /** The kubelet authorizes `/configz` by `nodes/configz`, and not only by `nodes/proxy`. */
  authorizesConfigz: 33,
  /** The API server keeps `spec.resources`. Before, it drops the field. */
  keepsPodLevelResources: 34,
  /** Under disk pressure a sidecar's request adds to the pod's. Before, it counts as a plain init container's does. */
  ranksSidecarsBySum: 34,
  /** Under disk pressure a pod with any value in `spec.resources` is ranked as if it had requested no disk. */
  ranksPodLevelAsZero: 34,
  /** An init container can have a restartPolicy other than Always. */
  acceptsOtherRestartPolicies: 34,
  /** The kubelet evicts a pod whose sidecar passes its own disk limit. */
  checksSidecarLimits: 37,
  /** `spec.resources: {}` no longer makes a pod BestEffort. */
  ignoresEmptyPodLevel: 37,
  /** Pod-level defaults are worked out after admission, and include the limits that every container has. */
  defaultsPodLevelLast: 37,
} as const;

/** A Kubernetes version, and what it does. `minor` is the 34 of 1.34. */
export type KubernetesVersion = { readonly minor: number } & Readonly<Record<keyof typeof SINCE, boolean>>;

const known = new Map<number, KubernetesVersion>();

export function kubernetesVersion(minor: number): KubernetesVersion {
  const behaviours = (): [string, boolean][] => Object.entries(SINCE).map(([name, since]) => [name, minor >= since]);
  const version = known.get(minor) ?? ({ minor, ...Object.fromEntries(behaviours()) } as KubernetesVersion);
  known.set(minor, version);
  return version;
}

/** Assumed where neither a cluster nor the policy gives a version. */
export const DEFAULT_VERSION = kubernetesVersion(34);

/** Reads `1.34` or `v1.34.3-gke.100`. */
export function parseVersion(text: string): KubernetesVersion | undefined {
  const minor = /^v?1\.(\d{1,3})(?:[.+-]|$)/.exec(text)?.[1];
  return minor === undefined ? undefined : kubernetesVersion(Number(minor));
}
