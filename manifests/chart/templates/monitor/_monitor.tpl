{{/* The webhook's Service and selectors match on the name alone, so the monitor has its own. */}}
{{- define "ephemeral-guard.monitor.selector" -}}
app.kubernetes.io/name: ephemeral-guard-monitor
{{- end }}

{{- define "ephemeral-guard.monitor.labels" -}}
{{ include "ephemeral-guard.monitor.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "ephemeral-guard.monitor.metadata" -}}
name: ephemeral-guard-monitor
namespace: {{ include "ephemeral-guard.namespace" . | quote }}
labels:
  {{- include "ephemeral-guard.monitor.labels" . | nindent 2 }}
{{- end }}

{{/*
The value "monitor", as YAML. "helm upgrade --reuse-values" from a release that had no monitor leaves out its
defaults, so they are read from a copy.
*/}}
{{- define "ephemeral-guard.monitor.values" -}}
{{- $defaults := .Files.Get "monitor-defaults.yaml" | fromYaml -}}
{{- $isComplete := and (hasKey .Values.monitor "kubeletPorts") (hasKey .Values.monitor "extraArgs") -}}
{{- mergeOverwrite (ternary (dict) $defaults $isComplete) .Values.monitor | toYaml }}
{{- end }}
