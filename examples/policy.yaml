# The policy that we recommend. Put it under the chart's `policy` value, or pass it to a command as --policy.
apiVersion: ephemeral-guard/v1
kind: Policy

# Start with warn, and follow docs/roll-out.md to enforce.
mode: enforce
# Denials link to this page. Point it at your own.
helpUrl: https://wiki.example.com/ephemeral-storage

# Fill in missing values, so that most teams need to change nothing.
defaults:
  enabled: true
  # With the monitor, give each workload the request that it has needed.
  learned: { enabled: true }
  # Reserve room for disk emptyDirs up to this size. Larger ones need a written request.
  maxPodDiskRequest: 10Gi

# A request of 1Ki reserves nothing.
minimum:
  podDiskRequest: 10Mi

# Anything larger belongs on a PersistentVolumeClaim. Set this to about half of your smallest node's disk.
maximum:
  podDiskRequest: 50Gi

rules:
  # A sizeLimit reserves nothing. This denies a 500Gi emptyDir behind a tiny request.
  emptydir-exceeds-request: error
  # Such a pod is evicted before it has used what it requested.
  disk-limit-below-request: error
  # Nothing stops such a volume from filling the node.
  disk-emptydir-size-limit: warning

overrides:
  # Builds need more room, and finished Jobs keep their logs on the node.
  - namespaceSelector: { matchLabels: { tier: batch } }
    maximum: { podDiskRequest: 100Gi }
    rules: { job-ttl: warning }

exemptions:
  - reason: PyTorch data loaders size /dev/shm by the batch
    namespaces: ["ml-*"]
    rules: [memory-emptydir-size-limit]
    volumes: [dshm]
    skipDefaults: true
