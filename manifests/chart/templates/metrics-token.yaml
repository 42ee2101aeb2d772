{{- if .Values.metricsToken -}}
# This account has no rights. It exists so that Kubernetes fills the Secret with a token that no manifest holds.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-metrics") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: ephemeral-guard-metrics
type: kubernetes.io/service-account-token
{{- end }}
