{{- /* It is a template, and not in crds/, because Helm never installs or changes those on an upgrade. */ -}}
{{- if .Values.monitor.enabled -}}
{{ .Files.Get "disk-incident-crd.yaml" | trim }}
---
# Kubernetes adds this to the built-in view role. A DiskIncident names the pods of all namespaces, but it is in no
# namespace itself, so only a ClusterRoleBinding grants it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ephemeral-guard-incident-view
  labels:
    {{- include "ephemeral-guard.monitor.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [usage.ephemeral-guard]
    resources: [diskincidents]
    verbs: [get, list, watch]
{{- end }}
