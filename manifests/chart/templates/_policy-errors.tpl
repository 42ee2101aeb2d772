{{/*
What the policy's parser refuses and values.schema.json cannot express. Each template prints a line for each error.
A property test holds them to the parser.
*/}}

{{/* Takes the field's path, its value, and whether 0 is allowed. */}}
{{- define "ephemeral-guard.sizeError" -}}
{{- $value := index . 1 -}}
{{- if not (kindIs "invalid" $value) -}}
  {{- $written := include "ephemeral-guard.written" $value -}}
  {{- $bytes := include "ephemeral-guard.bytes" $value -}}
  {{- /* A float cannot tell 2^63-1 from its neighbours, or a tiny number from 0, but the digits can. */ -}}
  {{- $digits := regexFind `[\d.]+` (regexReplaceAll `[eE].*` $written "") | replace "." "" | trimAll "0" -}}
  {{- $error := "" -}}
  {{- if not $bytes -}}
    {{- $error = "is not a quantity; write a number and a unit, such as 500Mi" -}}
  {{- else if and (index . 2) (not $digits) (regexMatch `\d` $written) -}}
    {{- /* 0 is allowed here. */ -}}
  {{- else if le (float64 $bytes) 1023.999999999 -}}
    {{- $error = "is less than 1Ki; write a size with a unit, such as 500Mi" -}}
  {{- else if or (gt (float64 $bytes) 9223372036854775808.0) (and (eq (float64 $bytes) 9223372036854775808.0) (gt $digits "9223372036854775807")) -}}
    {{- $error = "is too large; write at most 7Ei" -}}
  {{- end -}}
  {{- with $error }}{{ printf "%s: %q %s\n" (index $ 0) $written . }}{{ end -}}
{{- end -}}
{{- end }}

{{/* The keys that the policy and each override share. Takes the path and the map. */}}
{{- define "ephemeral-guard.settingsErrors" -}}
{{- $path := index . 0 -}}
{{- $settings := index . 1 -}}
{{- range $bound := list "minimum" "maximum" -}}
  {{- range $name, $size := get $settings $bound | default dict -}}
    {{- include "ephemeral-guard.sizeError" (list (print $path "." $bound "." $name) $size true) -}}
  {{- end -}}
{{- end -}}
{{- $least := ($settings.minimum).podDiskRequest -}}
{{- $most := ($settings.maximum).podDiskRequest -}}
{{- with include "ephemeral-guard.bytes" $most -}}
  {{- if gt (include "ephemeral-guard.bytes" $least | float64) (float64 .) -}}
    {{- printf "%s.minimum.podDiskRequest: %v is above the maximum of %v, so no pod could pass; lower it\n" $path $least $most -}}
  {{- end -}}
{{- end -}}
{{- with $settings.defaults -}}
  {{- $path = print $path ".defaults" -}}
  {{- include "ephemeral-guard.sizeError" (list (print $path ".diskRequest") .diskRequest false) -}}
  {{- include "ephemeral-guard.sizeError" (list (print $path ".maxPodDiskRequest") .maxPodDiskRequest true) -}}
  {{- include "ephemeral-guard.sizeError" (list (print $path ".memoryFallback") .memoryFallback false) -}}
  {{- include "ephemeral-guard.sizeError" (list (print $path ".learned.maxPodDiskRequest") (.learned).maxPodDiskRequest true) -}}
  {{- range $index, $entry := .sizeLimits -}}
    {{- include "ephemeral-guard.sizeError" (list (printf "%s.sizeLimits[%d].size" $path $index) $entry.size false) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Takes the policy. */}}
{{- define "ephemeral-guard.policyErrors" -}}
{{- include "ephemeral-guard.settingsErrors" (list "policy" .) -}}
{{- range $index, $override := .overrides -}}
  {{- include "ephemeral-guard.settingsErrors" (list (printf "policy.overrides[%d]" $index) $override) -}}
{{- end -}}

{{- with .kubelet -}}
  {{- include "ephemeral-guard.sizeError" (list "policy.kubelet.logBudget" .logBudget true) -}}
  {{- if and (hasKey . "version") (not (regexMatch `^v?1\.\d{1,3}([.+-]|$)` .version)) -}}
    {{- printf "policy.kubelet.version: %q is not a Kubernetes version; write it as \"1.34\"\n" .version -}}
  {{- end -}}
{{- end -}}

{{- if hasKey (.usage | default dict) "window" -}}
  {{- $window := include "ephemeral-guard.milliseconds" .usage.window | int64 -}}
  {{- if or (lt $window 60000) (gt $window (mul 400 86400000)) -}}
    {{- printf "policy.usage.window: %q is not a time from 1m to 400d; write it as 35d\n" .usage.window -}}
  {{- end -}}
{{- end -}}

{{- range $index, $exemption := .exemptions -}}
  {{- if hasKey . "expires" -}}
    {{- /* At noon, because in some time zones a day can start at 01:00. */ -}}
    {{- if ne .expires (print .expires " 12" | toDate "2006-01-02 15" | date "2006-01-02") -}}
      {{- printf "policy.exemptions[%d].expires: %q is not a date; write it as YYYY-MM-DD\n" $index .expires -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range $index, $custom := .customWorkloads -}}
  {{- if regexMatch `^(apps/(Deployment|ReplicaSet|StatefulSet|DaemonSet)|batch/(Cron)?Job)$` (print .group "/" .kind) -}}
    {{- printf "policy.customWorkloads[%d].kind: %s is built in; remove this entry\n" $index .kind -}}
  {{- end -}}
  {{- range $position, $template := .templates -}}
    {{- if not (regexMatch `^(\.([\w-]+|\*)(\[\*\])?)+$` (print "." $template)) -}}
      {{- printf "policy.customWorkloads[%d].templates[%d]: %q is not a template path; write keys joined by dots, with [*] for a list and .* for a map\n" $index $position $template -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}
