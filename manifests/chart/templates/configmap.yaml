apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
data:
  policy.yaml: |
    {{- $detected := include "ephemeral-guard.detectsAutopilot" . | empty | ternary (dict) (dict "platform" "gke-autopilot") }}
    {{- merge (deepCopy .Values.policy) $detected | toYaml | nindent 4 }}
  {{- with .Values.certificates.clientCA }}
  client-ca.crt: {{ quote . }}
  {{- end }}
  {{- with and .Values.monitor.enabled .Values.monitor.kubeletCA }}
  kubelet-ca.crt: {{ quote . }}
  {{- end }}
