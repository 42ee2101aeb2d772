{{- define "ephemeral-guard.webhookMetadata" -}}
name: ephemeral-guard
labels:
  {{- include "ephemeral-guard.labels" . | nindent 2 }}
annotations:
  {{- merge (dict) (.Values.webhookAnnotations | default dict) (include "ephemeral-guard.webhookAnnotations" . | fromYaml) | toYaml | nindent 2 }}
{{- /* Deleting the namespace then deletes the webhooks. Self-managed replicas add this where Helm could not. */}}
{{- with (lookup "v1" "Namespace" "" (include "ephemeral-guard.namespace" .)).metadata }}
ownerReferences:
  - {apiVersion: v1, kind: Namespace, name: {{ quote .name }}, uid: {{ quote .uid }}}
{{- end }}
{{- end }}

{{- define "ephemeral-guard.webhookAnnotations" -}}
# Argo CD registers the webhooks once the replicas are ready, and removes them first.
argocd.argoproj.io/sync-wave: "1"
{{- if eq .Values.certificates.source "cert-manager" }}
cert-manager.io/inject-ca-from: {{ include "ephemeral-guard.namespace" . }}/ephemeral-guard
{{- end }}
{{- if include "ephemeral-guard.onAks" . }}
# Otherwise AKS takes ownership of each namespaceSelector, and the next server-side apply fails.
admissions.enforcer/disabled: "true"
{{- end }}
{{- end }}

{{/*
How a webhook is called. Takes the root context, the path and the failure policy.
A call that fails closed shows its path to whoever created the pod, so that path has no key.
caBundle is left out where something else writes it, so that no apply owns, wipes or reports it.
*/}}
{{- define "ephemeral-guard.call" -}}
{{- $root := index . 0 -}}
{{- $key := and (eq (index . 2) "Ignore") (include "ephemeral-guard.reviewKey" $root) -}}
failurePolicy: {{ index . 2 }}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $root.Values.timeoutSeconds }}
clientConfig:
  service:
    name: ephemeral-guard
    namespace: {{ include "ephemeral-guard.namespace" $root | quote }}
    path: {{ index . 1 }}{{ with $key }}/{{ . }}{{ end }}
    port: 443
  {{- if eq $root.Values.certificates.source "secret" }}
  caBundle: {{ $root.Values.certificates.secret.caBundle | b64enc }}
  {{- end }}
{{- end }}

{{/* Ends in the list of match conditions, so that a webhook can add its own. */}}
{{- define "ephemeral-guard.newPods" -}}
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
matchConditions:
  - name: not-a-mirror-pod
    expression: >-
      !(request.userInfo.username.startsWith('system:node:')
      && has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups
      && has(object.metadata.annotations) && 'kubernetes.io/config.mirror' in object.metadata.annotations)
{{- end }}

{{/* Only system-cluster-critical and system-node-critical reach this priority. */}}
{{- define "ephemeral-guard.isCritical" -}}
has(object.spec.priority) && object.spec.priority >= 2000000000
{{- end }}

{{- define "ephemeral-guard.workloadRule" -}}
- operations: [CREATE, UPDATE]
  apiGroups: [{{ index . 0 | quote }}]
  apiVersions: [{{ index . 1 | quote }}]
  resources: {{ slice . 2 | toJson }}
  scope: Namespaced
{{- end }}
