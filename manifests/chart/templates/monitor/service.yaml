{{- if .Values.monitor.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "ephemeral-guard.monitor.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "ephemeral-guard.monitor.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8081, targetPort: metrics, protocol: TCP}
{{- end }}
