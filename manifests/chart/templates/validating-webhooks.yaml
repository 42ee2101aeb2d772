apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "ephemeral-guard.webhookMetadata" . | nindent 2 }}
# No request matches two of these, and only the first fails closed.
webhooks:
  - name: pods.enforce.ephemeral-guard
    failurePolicy: Fail
    {{- include "ephemeral-guard.call" (list . "/validate") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        {{- include "ephemeral-guard.enforcing" . | nindent 8 }}
    {{- include "ephemeral-guard.newPods" . | nindent 4 }}
      - name: not-system-critical
        expression: "!({{ include "ephemeral-guard.isCritical" . }})"
  # A network plugin or a node autoscaler must be able to start while no replica can.
  - name: critical-pods.enforce.ephemeral-guard
    failurePolicy: Ignore
    {{- include "ephemeral-guard.call" (list . "/validate") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        {{- include "ephemeral-guard.enforcing" . | nindent 8 }}
    {{- include "ephemeral-guard.newPods" . | nindent 4 }}
      - name: system-critical
        expression: "{{ include "ephemeral-guard.isCritical" . }}"
  {{- with include "ephemeral-guard.advised" . }}
  - name: pods.advise.ephemeral-guard
    failurePolicy: Ignore
    {{- include "ephemeral-guard.call" (list $ "/validate") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        {{- . | nindent 8 }}
    {{- include "ephemeral-guard.newPods" $ | nindent 4 }}
  {{- end }}
  - name: workloads.validate.ephemeral-guard
    failurePolicy: Ignore
    {{- include "ephemeral-guard.call" (list . "/validate") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        {{- include "ephemeral-guard.judged" . | nindent 8 }}
    rules:
      {{- include "ephemeral-guard.workloadRule" (list "apps" "v1" "deployments" "replicasets" "statefulsets" "daemonsets") | nindent 6 }}
      {{- include "ephemeral-guard.workloadRule" (list "batch" "v1" "jobs" "cronjobs") | nindent 6 }}
      {{- include "ephemeral-guard.workloadRule" (list "" "v1" "replicationcontrollers" "podtemplates") | nindent 6 }}
      {{- range .Values.policy.customWorkloads }}
      {{- include "ephemeral-guard.workloadRule" (list .group "*" .resource) | nindent 6 }}
      {{- end }}
  - name: namespaces.validate.ephemeral-guard
    failurePolicy: Ignore
    {{- include "ephemeral-guard.call" (list . "/validate") | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
