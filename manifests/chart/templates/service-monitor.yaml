{{- if .Values.serviceMonitor.enabled -}}
{{- range $name := .Values.monitor.enabled | ternary (list "ephemeral-guard" "ephemeral-guard-monitor") (list "ephemeral-guard") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "ephemeral-guard.metadata" (list $ $name) | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  endpoints:
    - port: metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      {{- if $.Values.metricsToken }}
      authorization:
        credentials: {name: ephemeral-guard-metrics, key: token}
      {{- end }}
      # Keeps our namespace and pod labels from being renamed to exported_namespace and exported_pod.
      honorLabels: true
{{- end }}
{{- end }}
