- id: ephemeral-guard
  name: ephemeral-guard
  description: Checks Kubernetes manifests for undeclared scratch disk and tmpfs, and for limits that will evict a pod.
  language: script
  entry: scripts/pre-commit.js
  files: \.(ya?ml|json)$
  exclude: (^|/)(templates/|\.)
  # One run sees all the files, so that a LimitRange applies to the workloads beside it.
  require_serial: true
