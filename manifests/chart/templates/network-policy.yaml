{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ephemeral-guard.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port, $peers := dict "https" .Values.networkPolicy.webhookFrom "metrics" .Values.networkPolicy.metricsFrom }}
    - ports:
        - {port: {{ $port }}, protocol: TCP}
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress:
    {{- include "ephemeral-guard.egress" .Values.networkPolicy.apiServerPorts | nindent 4 }}
{{- end }}
