{{- /* With a replica that answers there is no need: a rollout keeps it until a new one is Ready. */ -}}
{{- $available := include "ephemeral-guard.installed" . | fromJson | dig "status" "availableReplicas" 0 -}}
{{- if and (include "ephemeral-guard.seesCluster" .) (not $available) -}}
# Runs the image once before the webhooks exist, so that a wrong image stops Helm and blocks no pods.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-image-check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  # Helm leaves a hook that failed, for you to look at. These two remove it within an hour.
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 1800
  template:
    metadata:
      {{- include "ephemeral-guard.podMetadata" (list "app.kubernetes.io/name: ephemeral-guard-image-check" .Values) | nindent 6 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- /* The quota that a system priority class may need does not exist yet. */}}
      {{- include "ephemeral-guard.podSettings" (list . (pick .Values "nodeSelector" "tolerations" "affinity")) | nindent 6 }}
      containers:
        - name: image-check
          # Unlike --version, this also fails in another program's image, and in one that is too old for this chart.
          args: [help, why]
          {{- include "ephemeral-guard.container" (list . .Values) | nindent 10 }}
{{- end }}
