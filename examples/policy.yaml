# An enforcing policy that shows most keys. docs/policy.md describes them all.
apiVersion: ephemeral-guard/v1
kind: Policy
mode: enforce
defaults:
  enabled: true
  sizeLimits:
    - { name: "cache-*", medium: Memory, size: 64Mi }
maximum:
  podDiskRequest: 20Gi
overrides:
  - namespaces: ["ci-*"]
    rules:
      job-ttl: warning
    maximum:
      podDiskRequest: 100Gi
exemptions:
  - reason: PyTorch data loaders size /dev/shm by the batch
    namespaces: ["ml-*"]
    rules: [memory-emptydir-size-limit]
    volumes: [dshm]
    skipDefaults: true
