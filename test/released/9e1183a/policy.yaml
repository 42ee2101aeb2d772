apiVersion: ephemeral-guard/v1
kind: Policy
mode: enforce
lockMode: true
workloads: deny
excludedNamespaces: [kube-system, infra]
rules:
  ephemeral-storage-request: error
  memory-emptydir-size-limit: error
  init-dominates-limit: error
  init-dominates-request: disabled
  partial-ephemeral-storage-limit: error
  implausible-size: warning
  emptydir-medium: warning
  emptydir-exceeds-limit: error
  tmpfs-exceeds-memory: error
  log-budget: error
  tolerates-disk-pressure: disabled
  maximum-size: error
  ephemeral-storage-limit: warning
  disk-emptydir-size-limit: warning
  emptydir-exceeds-request: warning
  cpu-memory-resources: disabled
  job-ttl: warning
maximum:
  podDiskRequest: 20Gi
  podDiskLimit: 30Gi
  containerDiskLimit: 25Gi
  diskEmptyDir: 10Gi
  memoryEmptyDir: 1073741824
defaults:
  enabled: true
  diskRequest: 80Mi
  maxPodDiskRequest: 3Gi
  memoryShare: 0.5
  memoryFallback: 48Mi
  sizeLimits:
    - {name: "cache-*", medium: Memory, size: 24Mi}
    - {name: work, medium: Disk, size: 4Gi}
    - {name: other, medium: "", size: 1Gi}
kubelet:
  version: "1.33"
  logBudget: 100Mi
overrides:
  - namespaces: ["ci-*"]
    rules: {job-ttl: error}
    maximum: {podDiskRequest: null, podDiskLimit: null, containerDiskLimit: null, diskEmptyDir: 2Gi, memoryEmptyDir: null}
    defaults:
      diskRequest: 1Gi
      maxPodDiskRequest: 0
      memoryShare: 0.25
      memoryFallback: null
      sizeLimits: [{name: work, size: 1Gi}]
exemptions:
  - reason: data loaders size /dev/shm by the batch
    namespaces: ["ml-*"]
    rules: [memory-emptydir-size-limit]
    images: ["registry.example/*"]
    volumes: [shm]
    expires: 2030-01-01
    skipDefaults: true
customWorkloads:
  - {group: example.com, kind: Pool, resource: pools, templates: ["spec.groups[*].template", spec.roles.*.template]}
