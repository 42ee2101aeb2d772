{{/* A cluster has one ephemeral-guard, so names do not depend on the release's. */}}

{{- define "ephemeral-guard.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "ephemeral-guard.selector" -}}
app.kubernetes.io/name: ephemeral-guard
{{- end }}

{{- define "ephemeral-guard.labels" -}}
{{ include "ephemeral-guard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the root context and the name. */}}
{{- define "ephemeral-guard.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ include "ephemeral-guard.namespace" $root | quote }}
labels:
  {{- include "ephemeral-guard.labels" $root | nindent 2 }}
{{- end }}

{{- define "ephemeral-guard.image" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default $.Chart.AppVersion -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}{{ end }}
{{- end }}
{{- end }}
