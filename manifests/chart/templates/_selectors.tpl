{{/*
Namespace selectors, as lists of match expressions. They must agree with src/policy/modes.ts, in which a label
value that is no mode counts as warn, or as the policy's mode if that is stricter.
*/}}

{{/* Not empty on AKS. "helm template" sees no cluster, so there only the value can say so. */}}
{{- define "ephemeral-guard.onAks" -}}
{{- if kindIs "bool" .Values.aks -}}
{{ .Values.aks | ternary "true" "" }}
{{- else if lookup "v1" "Namespace" "" "kube-system" | dig "metadata" "labels" "kubernetes.azure.com/managedby" "" | eq "aks" -}}
true
{{- end }}
{{- end }}

{{/* What the admissions enforcer of AKS would add to every selector if we did not turn it off. */}}
{{- define "ephemeral-guard.notManagedByAks" -}}
{{- if include "ephemeral-guard.onAks" . }}
- {key: control-plane, operator: NotIn, values: ["true"]}
- {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
{{- end }}
{{- end }}

{{- define "ephemeral-guard.notExcluded" -}}
{{- $excluded := dig "excludedNamespaces" (list "kube-system") .Values.policy -}}
- key: kubernetes.io/metadata.name
  operator: NotIn
  values: {{ append $excluded (include "ephemeral-guard.namespace" .) | uniq | sortAlpha | toJson }}
{{- include "ephemeral-guard.notManagedByAks" . }}
{{- end }}

{{- define "ephemeral-guard.mode" -}}
{{ .Values.policy.mode | default "warn" }}
{{- end }}

{{/* Namespaces whose mode is enforce. */}}
{{- define "ephemeral-guard.enforcing" -}}
{{ include "ephemeral-guard.notExcluded" . }}
{{- if ne (include "ephemeral-guard.mode" .) "enforce" }}
- {key: ephemeral-guard/mode, operator: In, values: [enforce]}
{{- else if not .Values.policy.lockMode }}
- {key: ephemeral-guard/mode, operator: NotIn, values: [warn, audit, disabled]}
{{- end }}
{{- end }}

{{/* Namespaces whose mode is not disabled. */}}
{{- define "ephemeral-guard.validated" -}}
{{- $optIn := eq (include "ephemeral-guard.mode" .) "disabled" -}}
{{ include "ephemeral-guard.notExcluded" . }}
{{- if $optIn }}
- {key: ephemeral-guard/mode, operator: Exists}
{{- end }}
{{- if or $optIn (not .Values.policy.lockMode) }}
- {key: ephemeral-guard/mode, operator: NotIn, values: [disabled]}
{{- end }}
{{- end }}

{{/* Namespaces whose mode is warn or audit. Empty where the policy allows none. */}}
{{- define "ephemeral-guard.advised" -}}
{{- if ne (include "ephemeral-guard.mode" .) "enforce" -}}
{{ include "ephemeral-guard.validated" . }}
- {key: ephemeral-guard/mode, operator: NotIn, values: [enforce]}
{{- else if not .Values.policy.lockMode -}}
{{ include "ephemeral-guard.notExcluded" . }}
- {key: ephemeral-guard/mode, operator: In, values: [warn, audit]}
{{- end }}
{{- end }}

{{/* Namespaces whose pods get defaults. */}}
{{- define "ephemeral-guard.defaulted" -}}
{{ include "ephemeral-guard.notExcluded" . }}
{{- if dig "defaults" "enabled" false .Values.policy }}
- {key: ephemeral-guard/defaults, operator: NotIn, values: [disabled]}
{{- else }}
- {key: ephemeral-guard/defaults, operator: In, values: [enabled]}
{{- end }}
{{- end }}
