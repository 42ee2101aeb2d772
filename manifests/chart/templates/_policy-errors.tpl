{{/*
What the policy's parser refuses and values.schema.json cannot express. Each template prints a line for each error.
A property test holds them to the parser.
*/}}

{{/* Takes the field's path, its value, and whether 0 is allowed. */}}
{{- define "ephemeral-guard.sizeError" -}}
{{- $value := index . 1 -}}
{{- if not (kindIs "invalid" $value) -}}
  {{- $written := typeIs "string" $value | ternary $value (toJson $value) -}}
  {{- $text := regexReplaceAll `^[\p{Zs}\x{85}]+|[\p{Zs}\x{85}]+$` $written "" -}}
  {{- $number := regexFind `^[+-]?\d*(\.\d*)?` $text -}}
  {{- $suffix := trimPrefix $number $text -}}
  {{- $binary := dict "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 "Ei" 1152921504606846976 -}}
  {{- $decimal := dict "n" "e-9" "u" "e-6" "m" "e-3" "" "e0" "k" "e3" "M" "e6" "G" "e9" "T" "e12" "P" "e15" "E" "e18" -}}
  {{- $digits := regexReplaceAll `\D` $number "" | trimAll "0" -}}
  {{- $error := "" -}}
  {{- if not (and $text (or (hasKey $binary $suffix) (hasKey $decimal $suffix) (regexMatch `^[eE][+-]?\d+$` $suffix))) -}}
    {{- $error = "is not a quantity; write a number and a unit, such as 500Mi" -}}
  {{- else if or $digits (not (index . 2)) (not (regexMatch `\d` $text)) -}}
    {{- $bytes := float64 (print $number (get $decimal $suffix | default $suffix)) -}}
    {{- if hasKey $binary $suffix -}}
      {{- /* Kubernetes caps these at 2^63-1, so they are never too large. */ -}}
      {{- $bytes = mulf (float64 $number) (get $binary $suffix) | minf 1e18 -}}
    {{- end -}}
    {{- /* A float cannot tell 2^63-1 from its neighbours, but their digits can. */ -}}
    {{- if or (gt $bytes 9223372036854775808.0) (and (eq $bytes 9223372036854775808.0) (gt $digits "9223372036854775807")) -}}
      {{- $error = "is too large; write at most 7Ei" -}}
    {{- else if le $bytes 1023.999999999 -}}
      {{- $error = "is less than 1Ki; write a size with a unit, such as 500Mi" -}}
    {{- end -}}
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
  {{- if and (hasKey . "version") (not (regexMatch `^v?1\.\d{1,3}(\.|$)` .version)) -}}
    {{- printf "policy.kubelet.version: %q is not a Kubernetes version; write it as \"1.34\"\n" .version -}}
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
