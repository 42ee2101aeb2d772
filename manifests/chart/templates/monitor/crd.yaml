{{- /* It is a template, and not in crds/, because Helm never installs or changes those on an upgrade. */ -}}
{{- if .Values.monitor.enabled -}}
{{ .Files.Get "ephemeral-usage-crd.yaml" | trim }}
{{- end }}
