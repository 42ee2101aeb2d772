apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  # For the monitor too, replace this with install-with-monitor.yaml.
  - install.yaml
# No image is published. Name the one that you built:
# images:
#   - name: ephemeral-guard
#     newName: registry.example.com/ephemeral-guard
