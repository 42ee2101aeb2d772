{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-dashboard") | nindent 2 }}
    {{- .Values.dashboard.labels | default (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  ephemeral-guard.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
