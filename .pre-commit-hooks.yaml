- id: ephemeral-guard
  name: ephemeral-guard
  description: Checks Kubernetes manifests, Helm charts and kustomizations for undeclared scratch disk and tmpfs.
  language: script
  entry: scripts/pre-commit.js
  files: \.(ya?ml|json|tpl|tgz)$|(^|/)Kustomization$
  exclude: (^|/)\.
  # One run sees all the files, so that a LimitRange applies to the workloads beside it.
  require_serial: true
