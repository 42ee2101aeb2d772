# Leaves out the monitor. Its CRDs stay, since they hold the history.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment|Service|ServiceAccount|ConfigMap|(Cluster)?Role(Binding)?
      labelSelector: app.kubernetes.io/name=ephemeral-guard-monitor
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
