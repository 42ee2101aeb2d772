apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
# No image is published. Name the one that you built:
# images:
#   - name: ephemeral-guard
#     newName: registry.example.com/ephemeral-guard
# To leave the monitor out:
# components:
#   - without-monitor
