{{/* The webhook's Service and selectors match on the name alone, so the monitor has its own. */}}
{{- define "ephemeral-guard.monitor.selector" -}}
app.kubernetes.io/name: ephemeral-guard-monitor
{{- end }}

{{- define "ephemeral-guard.monitor.labels" -}}
{{ include "ephemeral-guard.monitor.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the root context and the name. */}}
{{- define "ephemeral-guard.monitor.metadataOf" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ include "ephemeral-guard.namespace" $root | quote }}
labels:
  {{- include "ephemeral-guard.monitor.labels" $root | nindent 2 }}
{{- end }}

{{- define "ephemeral-guard.monitor.metadata" -}}
{{ include "ephemeral-guard.monitor.metadataOf" (list . "ephemeral-guard-monitor") }}
{{- end }}
