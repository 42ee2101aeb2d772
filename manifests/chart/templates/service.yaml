apiVersion: v1
kind: Service
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  selector:
    {{- include "ephemeral-guard.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https, protocol: TCP}
    - {name: metrics, port: 8081, targetPort: metrics, protocol: TCP}
