apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "ephemeral-guard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.defaults.ephemeral-guard
    # Covers sidecars that a later webhook injects.
    reinvocationPolicy: IfNeeded
    {{- include "ephemeral-guard.call" (list . "/mutate" "Ignore") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        {{- include "ephemeral-guard.defaulted" . | nindent 8 }}
    {{- include "ephemeral-guard.newPods" . | nindent 4 }}
