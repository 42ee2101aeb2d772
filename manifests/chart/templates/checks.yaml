{{- /* Renders nothing. It stops an install or upgrade that could not work. */ -}}

{{- /* With no cluster, "helm template" 3.14 makes up one of these two versions. */ -}}
{{- $version := .Capabilities.KubeVersion.Version -}}
{{- if semverCompare "<1.30.0-0" $version -}}
{{- if or (not (has $version (list "v1.20.0" "v1.29.0"))) (lookup "v1" "Namespace" "" "kube-system") -}}
{{- fail (printf "ephemeral-guard needs Kubernetes 1.30 or later for matchConditions, and this is %s" $version) -}}
{{- end -}}
{{- end -}}

{{- if not (hasKey .Values "metricsToken") -}}
{{- fail "the chart's new values are missing; upgrade with --reset-then-reuse-values in place of --reuse-values" -}}
{{- end -}}

{{- with include "ephemeral-guard.policyErrors" .Values.policy | trim -}}
{{- fail (printf "the replicas could not start with this policy:\n%s" .) -}}
{{- end -}}

{{- if eq .Values.certificates.source "self-managed" -}}
{{- $times := .Values.certificates.selfManaged -}}
{{- $shortest := include "ephemeral-guard.milliseconds" $times.lifetime | min (include "ephemeral-guard.milliseconds" $times.caLifetime) -}}
{{- if gt (include "ephemeral-guard.milliseconds" $times.caOverlap | mul 6) $shortest -}}
{{- fail (printf "certificates.selfManaged.caOverlap: %s leaves no time to replace a CA; make it at most a sixth of lifetime and caLifetime" $times.caOverlap) -}}
{{- end -}}
{{- end -}}
