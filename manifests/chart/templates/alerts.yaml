{{- if .Values.alerts.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- (.Files.Get "alerts.yaml" | fromYaml).groups | toYaml | nindent 4 }}
    {{- if .Values.monitor.enabled }}
    {{- (.Files.Get "monitor-alerts.yaml" | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
