{{- if and .Values.monitor.enabled (eq .Values.monitor.kubeletAccess "direct") -}}
# No pod runs as this account. The monitor shows kubelets its tokens, which can read nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ephemeral-guard.monitor.metadataOf" (list . "ephemeral-guard-kubelet-reader") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ephemeral-guard-kubelet-reader
  labels:
    {{- include "ephemeral-guard.monitor.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes/stats, nodes/configz]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ephemeral-guard-kubelet-reader
  labels:
    {{- include "ephemeral-guard.monitor.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ephemeral-guard-kubelet-reader}
subjects:
  - {kind: ServiceAccount, name: ephemeral-guard-kubelet-reader, namespace: {{ include "ephemeral-guard.namespace" . | quote }}}
{{- end }}
