{{- if .Values.monitor.enabled -}}
# The monitor writes its report for "ephemeral-guard status" here.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ephemeral-guard.monitor.metadataOf" (list . "ephemeral-guard-status") | nindent 2 }}
{{- end }}
