import { CONTROL_PLANE, howToGet, installMissing } from './programs.js';

export default function setup() {
  const missing = installMissing([...CONTROL_PLANE, 'kube-scheduler', 'kube-controller-manager', 'helm', 'kustomize']);
  if (missing.length === 0) return;
  if (process.env.CI === 'true') throw new Error(howToGet(missing));
  console.warn(`Skipping the end-to-end tests that need them: ${howToGet(missing)}`);
}
