import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TOOLS = join(ROOT, '.tools');

const NEWEST = '1.34';
/** The version that the end-to-end tests run against. */
export const KUBERNETES_VERSION = process.env.KUBERNETES_VERSION || NEWEST;
export const KUBERNETES_MINOR = Number(KUBERNETES_VERSION.split('.')[1]);

const CONDA_PACKAGES = {
  etcd: 'etcd',
  'kube-apiserver': `kubernetes-server=${KUBERNETES_VERSION}`,
  'kube-scheduler': `kubernetes-server=${KUBERNETES_VERSION}`,
  'kube-controller-manager': `kubernetes-server=${KUBERNETES_VERSION}`,
  kubectl: `kubernetes-client=${KUBERNETES_VERSION}`,
  helm: 'kubernetes-helm',
  kustomize: 'kustomize',
  opa: 'opa',
};

type Program = keyof typeof CONDA_PACKAGES;

export const CONTROL_PLANE: Program[] = ['etcd', 'kube-apiserver', 'kubectl'];

/** An older Kubernetes has a folder of its own, and is never taken from anywhere else. */
const homeOf = (name: string) =>
  KUBERNETES_VERSION !== NEWEST && /^kube(ctl$|-)/.test(name) ? join(TOOLS, `kubernetes-${KUBERNETES_VERSION}`) : TOOLS;

export function findProgram(name: string): string | undefined {
  const own = join(homeOf(name), 'bin');
  const folders =
    homeOf(name) === TOOLS
      ? [process.env.KUBEBUILDER_ASSETS, own, ...(process.env.PATH ?? '').split(delimiter)]
      : [own];
  return folders.flatMap((folder) => (folder ? [join(folder, name)] : [])).find((path) => existsSync(path));
}

export function program(name: Program): string {
  const path = findProgram(name);
  if (!path) throw new Error(howToGet([name]));
  return path;
}

/** For `describe.skipIf`. Under CI=true the global set-up has already failed the run if one is missing. */
export const lacks = (...names: Program[]) => names.some((name) => !findProgram(name));

export function howToGet(names: Program[]): string {
  return `${names.join(', ')} not found. Put them on PATH or in $KUBEBUILDER_ASSETS, or install micromamba and they are fetched from conda-forge.`;
}

/** Installs the missing programs into .tools where micromamba exists, and returns those that are still missing. */
export function installMissing(names: Program[]): Program[] {
  const missing = names.filter((name) => lacks(name));
  const micromamba = findProgram('micromamba');
  if (missing.length === 0 || !micromamba) return missing;
  // A kubectl that happens to be on PATH may be too far from the server's version.
  const wanted: Program[] = missing.includes('kube-apiserver') ? [...missing, 'kubectl'] : missing;
  for (const home of new Set(wanted.map(homeOf).sort())) {
    const packages = [...new Set(wanted.filter((name) => homeOf(name) === home).map((name) => CONDA_PACKAGES[name]))];
    console.error(`Installing ${packages.join(' ')} from conda-forge into .tools ...`);
    const verb = existsSync(join(home, 'conda-meta')) ? 'install' : 'create';
    spawnSync(micromamba, [verb, '-y', '-q', '-p', home, '--override-channels', '-c', 'conda-forge', ...packages], {
      stdio: ['ignore', 2, 2],
    });
  }
  return names.filter((name) => lacks(name));
}
