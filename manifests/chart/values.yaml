# docs/install.md describes every value.

image:
  # No image is published: build one from the Dockerfile and name it here.
  repository: ephemeral-guard
  # Empty means the chart's appVersion.
  tag: ''
  # sha256:..., which wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# A whole policy file (docs/policy.md). The webhooks' selectors and rules follow from it.
policy:
  # Namespaces opt in with the label ephemeral-guard/mode. values-cluster-wide.yaml enforces everywhere.
  mode: disabled
  excludedNamespaces: [kube-system]

certificates:
  # self-managed, cert-manager or secret.
  source: self-managed
  selfManaged:
    lifetime: 90d
    caLifetime: 1825d
    # How long a new CA is trusted before it is used, and an old one after it was last used.
    caOverlap: 10m
  certManager:
    # Empty means a CA of the chart's own. Example: {kind: ClusterIssuer, name: internal-ca}
    issuerRef: {}
  secret:
    # A kubernetes.io/tls Secret in the release's namespace, for ephemeral-guard.NAMESPACE.svc.
    name: ''
    # The PEM of the CA that signed it.
    caBundle: ''
  # The PEM of a CA. If set, only callers with a certificate from it are served, so the API server needs one.
  clientCA: ''

replicas: 2
logLevel: info
port: 8443
metricsPort: 8081
# For control planes that cannot reach pod addresses. The restricted Pod Security level forbids it.
hostNetwork: false

resources:
  requests:
    cpu: 100m
    memory: 192Mi
    ephemeral-storage: 64Mi
  # No CPU limit: throttling would delay every pod in the cluster.
  limits:
    memory: 1Gi
    ephemeral-storage: 128Mi
# Keeps the heap within the memory limit, with room to parse the largest review. Change the two together.
nodeOptions: --max-old-space-size=768 --max-semi-space-size=16

priorityClassName: system-cluster-critical
# Some clusters, such as GKE, admit a system-critical pod outside kube-system only under a quota for its class.
priorityQuota: true
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
affinity: {}
podLabels: {}
podAnnotations: {}
extraArgs: []

networkPolicy:
  enabled: false
  # NetworkPolicy peers. Empty means anyone, since the API server's address differs from cluster to cluster.
  webhookFrom: []
  metricsFrom: []
  # The ports behind the kubernetes Service. The replicas may call only these, and DNS.
  apiServerPorts: [443, 6443, 8443]

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
