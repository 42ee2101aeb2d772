{{- if .Values.monitor.enabled -}}
{{- $monitor := .Values.monitor -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ephemeral-guard.monitor.metadata" . | nindent 2 }}
spec:
  # Nothing waits for the monitor, so one is enough. Two at once during a rollout lose nothing.
  replicas: 1
  selector:
    matchLabels:
      {{- include "ephemeral-guard.monitor.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "ephemeral-guard.podMetadata" (list (include "ephemeral-guard.monitor.labels" .) $monitor) | nindent 6 }}
    spec:
      serviceAccountName: ephemeral-guard-monitor
      {{- include "ephemeral-guard.podSettings" (list . $monitor) | nindent 6 }}
      containers:
        - name: monitor
          args:
            - monitor
            - --in-cluster
            - "--host=::"
            - --metrics-port={{ .Values.metricsPort }}
            - --log-level={{ .Values.logLevel }}
            - --policy=/etc/ephemeral-guard/config/policy.yaml
            - --interval={{ $monitor.interval }}
            - --kubelet-access={{ $monitor.kubeletAccess }}
            {{- if $monitor.kubeletInsecureTls }}
            - --kubelet-insecure-tls
            {{- end }}
            {{- if $monitor.kubeletCA }}
            - --kubelet-ca=/etc/ephemeral-guard/config/kubelet-ca.crt
            {{- end }}
            {{- range $monitor.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}, protocol: TCP}
          {{- include "ephemeral-guard.containerSettings" (list . $monitor) | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/ephemeral-guard/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: ephemeral-guard}
{{- end }}
