{{/* A string as it is, and a number as the policy file will hold it. */}}
{{- define "ephemeral-guard.written" -}}
{{ typeIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* The value of a Kubernetes quantity, as a float. Empty for anything else. */}}
{{- define "ephemeral-guard.bytes" -}}
{{- $text := regexReplaceAll `^[\p{Zs}\x{85}]+|[\p{Zs}\x{85}]+$` (include "ephemeral-guard.written" .) "" -}}
{{- $number := regexFind `^[+-]?\d*(\.\d*)?` $text -}}
{{- $suffix := trimPrefix $number $text -}}
{{- $binary := dict "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 "Pi" 1125899906842624 "Ei" 1152921504606846976 -}}
{{- $decimal := dict "n" "e-9" "u" "e-6" "m" "e-3" "" "e0" "k" "e3" "M" "e6" "G" "e9" "T" "e12" "P" "e15" "E" "e18" -}}
{{- if hasKey $binary $suffix -}}
  {{- /* Kubernetes caps these just under 2^63. */ -}}
  {{- mulf (float64 $number) (get $binary $suffix) | minf 9223372036854774784.0 -}}
{{- else if and $text (or (hasKey $decimal $suffix) (regexMatch `^[eE][+-]?\d+$` $suffix)) -}}
  {{- float64 (print $number (get $decimal $suffix | default $suffix)) -}}
{{- end -}}
{{- end }}

{{/* The length of a duration such as 35d or 1h30m. 0 for any other text. */}}
{{- define "ephemeral-guard.milliseconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 "d" 86400000 -}}
{{- $sum := 0 -}}
{{- if regexMatch `^(\d{1,9}(\.\d{1,3})?(ms|[smhd])){1,5}$` . -}}
  {{- range regexFindAll `[\d.]+[a-z]+` . -1 -}}
    {{- $sum = mulf (regexFind `[\d.]+` .) (regexFind `[a-z]+` . | get $units) | addf $sum -}}
  {{- end -}}
{{- end -}}
{{ round $sum 0 | int64 }}
{{- end }}
