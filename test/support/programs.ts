import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TOOLS = join(ROOT, '.tools');

const CONDA_PACKAGES = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server=1.34',
  'kube-scheduler': 'kubernetes-server=1.34',
  'kube-controller-manager': 'kubernetes-server=1.34',
  kubectl: 'kubernetes-client=1.34',
  helm: 'kubernetes-helm',
  kustomize: 'kustomize',
  opa: 'opa',
};

type Program = keyof typeof CONDA_PACKAGES;

export const CONTROL_PLANE: Program[] = ['etcd', 'kube-apiserver', 'kubectl'];

export function findProgram(name: string): string | undefined {
  const folders = [process.env.KUBEBUILDER_ASSETS, join(TOOLS, 'bin'), ...(process.env.PATH ?? '').split(delimiter)];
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
  const packages = [...new Set(wanted.map((name) => CONDA_PACKAGES[name]))];
  console.error(`Installing ${packages.join(' ')} from conda-forge into .tools ...`);
  const verb = existsSync(join(TOOLS, 'conda-meta')) ? 'install' : 'create';
  spawnSync(micromamba, [verb, '-y', '-q', '-p', TOOLS, '--override-channels', '-c', 'conda-forge', ...packages], {
    stdio: ['ignore', 2, 2],
  });
  return names.filter((name) => lacks(name));
}
