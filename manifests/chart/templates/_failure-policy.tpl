{{/*
The value failurePolicy, with auto resolved. FailUndeclared knows only the built-in error rules, so auto is Fail if the
policy or an override makes an error of another rule, or sets a minimum or maximum that can be one.
*/}}
{{- define "ephemeral-guard.failurePolicy" -}}
{{- $known := list "ephemeral-storage-request" "implausible-size" "emptydir-medium" "memory-emptydir-size-limit" -}}
{{- $policy := .Values.policy -}}
{{- $errors := dict -}}
{{- $isBounded := dict -}}
{{- range $rule := list "minimum-size" "maximum-size" -}}
  {{- if eq (dig "rules" $rule "error" $policy) "error" }}{{ $_ := set $errors $rule true }}{{ end -}}
{{- end -}}
{{- range $layer := prepend ($policy.overrides | default list) $policy -}}
  {{- range $rule, $severity := $layer.rules -}}
    {{- if eq $severity "error" }}{{ $_ := set $errors $rule true }}{{ end -}}
  {{- end -}}
  {{- range $bound := list "minimum" "maximum" -}}
    {{- range get $layer $bound | default dict -}}
      {{- if not (kindIs "invalid" .) }}{{ $_ := set $isBounded $bound true }}{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $bound := list "minimum" "maximum" -}}
  {{- if not (hasKey $isBounded $bound) }}{{ $known = append $known (print $bound "-size") }}{{ end -}}
{{- end -}}
{{- range $known }}{{ $_ := unset $errors . }}{{ end -}}
{{- if ne .Values.failurePolicy "auto" }}{{ .Values.failurePolicy }}{{ else if $errors }}Fail{{ else }}FailUndeclared{{ end -}}
{{- end }}
