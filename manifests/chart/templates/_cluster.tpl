{{/* What the chart reads from the cluster. Under "helm template" and Argo CD, every look-up is empty. */}}

{{- define "ephemeral-guard.seesCluster" -}}
{{ if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/* The webhook's Deployment before this install or upgrade, as JSON. */}}
{{- define "ephemeral-guard.installed" -}}
{{ lookup "apps/v1" "Deployment" (include "ephemeral-guard.namespace" .) "ephemeral-guard" | toJson }}
{{- end }}

{{/*
The value reviewKey, or the one in use, or a new one. Replicas of 0.1.0 answer 404 to a path with a key, so there is
none while any of them may still run. It is kept in .Values, so that every template gets the same one.
*/}}
{{- define "ephemeral-guard.reviewKey" -}}
{{- if not (hasKey .Values "chosenReviewKey") -}}
  {{- $installed := include "ephemeral-guard.installed" . | fromJson -}}
  {{- $key := .Values.reviewKey -}}
  {{- range dig "spec" "template" "spec" "containers" list $installed -}}
    {{- range .env }}{{ if and (not $key) (eq .name "EPHEMERAL_GUARD_REVIEW_KEY") }}{{ $key = .value }}{{ end }}{{ end -}}
  {{- end -}}
  {{- if include "ephemeral-guard.seesCluster" . -}}
    {{- $key = $key | default (randAlphaNum 32 | lower) -}}
    {{- range (lookup "apps/v1" "ReplicaSet" (include "ephemeral-guard.namespace" .) "").items | default list | concat (list $installed) -}}
      {{- $labels := dig "metadata" "labels" dict . -}}
      {{- $isOld := and (eq (get $labels "app.kubernetes.io/name") "ephemeral-guard") (eq (get $labels "app.kubernetes.io/version") "0.1.0") -}}
      {{- if and $isOld (dig "spec" "replicas" 0 .) }}{{ $key = "" }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set .Values "chosenReviewKey" $key -}}
{{- end -}}
{{ .Values.chosenReviewKey }}
{{- end }}

{{/* Not empty if the cluster can run GKE Autopilot pods and the policy names no platform. Argo CD passes API versions too. */}}
{{- define "ephemeral-guard.detectsAutopilot" -}}
{{ if and (.Capabilities.APIVersions.Has "auto.gke.io/v1") (not .Values.policy.platform) }}true{{ end }}
{{- end }}
