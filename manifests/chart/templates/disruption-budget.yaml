apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that is not ready serves nobody, and must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ephemeral-guard.selector" . | nindent 6 }}
