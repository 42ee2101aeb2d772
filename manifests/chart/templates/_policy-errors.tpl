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

{{/* Whether an override applies to every namespace of a name pattern and a selector. Takes those three. */}}
{{- define "ephemeral-guard.covers" -}}
{{- $override := index . 0 -}}
{{- $pattern := index . 1 -}}
{{- $selector := index . 2 | default dict -}}
{{- $covers := false -}}
{{- range $override.namespaces | default (list "*") -}}
  {{- $covers = or $covers (eq . $pattern) (and (contains "*" .) (regexMatch (printf "^%s$" (regexQuoteMeta . | replace `\*` ".*")) $pattern)) -}}
{{- end -}}
{{- range $key, $value := ($override.namespaceSelector).matchLabels -}}
  {{- $covers = and $covers (deepEqual $value (dig "matchLabels" $key nil $selector)) -}}
{{- end -}}
{{- range ($override.namespaceSelector).matchExpressions -}}
  {{- $covers = and $covers (has . ($selector.matchExpressions | default list)) -}}
{{- end -}}
{{- if $covers }}true{{ end -}}
{{- end }}

{{/* A minimum above the maximum, once the overrides are merged as in src/policy/unmet-minimums.ts. Takes the policy. */}}
{{- define "ephemeral-guard.unmetMinimums" -}}
{{- $layers := prepend (.overrides | default list) . -}}
{{- $hasMinimum := false -}}
{{- range $layers }}{{ $hasMinimum = or $hasMinimum .minimum }}{{ end -}}
{{- $errors := list -}}
{{- range $layer := and $hasMinimum $layers | default list -}}
  {{- range $pattern := $layer.namespaces | default (list "*") -}}
    {{- $values := dict "rules.minimum-size" "error" "rules.maximum-size" "error" -}}
    {{- $paths := dict -}}
    {{- range $index, $other := $layers -}}
      {{- if include "ephemeral-guard.covers" (list $other $pattern $layer.namespaceSelector) -}}
        {{- $path := eq $index 0 | ternary "policy" (printf "policy.overrides[%d]" (sub $index 1)) -}}
        {{- range $section := list "rules" "minimum" "maximum" -}}
          {{- range $name, $value := get $other $section | default dict -}}
            {{- $_ := set $values (print $section "." $name) $value -}}
            {{- $_ = set $paths (print $section "." $name) (print $path "." $section "." $name) -}}
          {{- end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
    {{- $most := get $values "maximum.podDiskRequest" -}}
    {{- $mostBytes := include "ephemeral-guard.bytes" $most -}}
    {{- if and $mostBytes (eq (get $values "rules.minimum-size") "error") (eq (get $values "rules.maximum-size") "error") -}}
      {{- range $key := list "minimum.podDiskRequest" "minimum.containerDiskRequest" -}}
        {{- if gt (get $values $key | include "ephemeral-guard.bytes" | float64) (float64 $mostBytes) -}}
          {{- $errors = printf "%s: %v is above the %v of %s, so no pod could pass where both apply; change one of them\n" (get $paths $key) (get $values $key) $most (get $paths "maximum.podDiskRequest") | append $errors -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- uniq $errors | join "" -}}
{{- end }}

{{/* Takes the policy. */}}
{{- define "ephemeral-guard.policyErrors" -}}
{{- include "ephemeral-guard.settingsErrors" (list "policy" .) -}}
{{- range $index, $override := .overrides -}}
  {{- include "ephemeral-guard.settingsErrors" (list (printf "policy.overrides[%d]" $index) $override) -}}
{{- end -}}
{{- include "ephemeral-guard.unmetMinimums" . -}}

{{- with .kubelet -}}
  {{- include "ephemeral-guard.sizeError" (list "policy.kubelet.logBudget" .logBudget true) -}}
  {{- if and (hasKey . "version") (not (regexMatch `^v?1\.\d{1,3}([.+-]|$)` .version)) -}}
    {{- printf "policy.kubelet.version: %q is not a Kubernetes version; write it as \"1.34\"\n" .version -}}
  {{- end -}}
{{- end -}}

{{- if hasKey (.usage | default dict) "window" -}}
  {{- $written := include "ephemeral-guard.written" .usage.window -}}
  {{- $window := include "ephemeral-guard.milliseconds" $written | int64 -}}
  {{- if or (lt $window 60000) (gt $window (mul 400 86400000)) -}}
    {{- printf "policy.usage.window: %q is not a time from 1m to 400d; write it as 35d\n" $written -}}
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
