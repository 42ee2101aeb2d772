{{- $classes := list -}}
{{- range list .Values.priorityClassName (and .Values.monitor.enabled .Values.monitor.priorityClassName | default "") -}}
{{- if hasPrefix "system-" . }}{{ $classes = append $classes . | uniq }}{{ end -}}
{{- end -}}
{{- if and .Values.priorityQuota $classes (ne (include "ephemeral-guard.namespace" .) "kube-system") -}}
# Some clusters admit a system-critical pod outside kube-system only under a quota for its class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  hard:
    # Far above the replicas, since pods that are stuck terminating on a lost node count too.
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: {{ toJson $classes }}}
{{- end }}
