apiVersion: v2
name: ephemeral-guard
description: Admission webhook that keeps pods from being evicted, or from filling a node, through undeclared scratch disk and tmpfs
type: application
version: 0.1.0
appVersion: 0.1.0
# matchConditions are stable from 1.30.
kubeVersion: '>=1.30.0-0'
keywords: [admission-webhook, ephemeral-storage, emptydir, eviction]
