{{- if and .Values.monitor.enabled .Values.networkPolicy.enabled -}}
{{- $monitor := .Values.monitor -}}
{{- $kubeletPorts := eq $monitor.kubeletAccess "direct" | ternary $monitor.kubeletPorts list -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ephemeral-guard.monitor.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ephemeral-guard.monitor.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: metrics, protocol: TCP}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- include "ephemeral-guard.egress" (concat .Values.networkPolicy.apiServerPorts $kubeletPorts) | nindent 4 }}
{{- end }}
