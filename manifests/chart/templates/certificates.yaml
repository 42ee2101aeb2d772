{{- if eq .Values.certificates.source "self-managed" -}}
# The replicas fill it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-certificates") | nindent 2 }}
type: Opaque
{{- else if eq .Values.certificates.source "cert-manager" -}}
{{- $issuer := .Values.certificates.certManager.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  secretName: ephemeral-guard-tls
  dnsNames: [ephemeral-guard.{{ include "ephemeral-guard.namespace" . }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- $issuer | default (dict "kind" "Issuer" "name" "ephemeral-guard-ca") | toYaml | nindent 4 }}
{{- if not $issuer }}
---
# With a self-signed serving certificate, each renewal would change caBundle before the replicas had the new files.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-ca") | nindent 2 }}
spec:
  secretName: ephemeral-guard-ca
  isCA: true
  commonName: ephemeral-guard-ca
  duration: 43800h0m0s
  # The key stays, so a renewed CA vouches for what the old one signed.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: ephemeral-guard-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard-ca") | nindent 2 }}
spec:
  ca: {secretName: ephemeral-guard-ca}
{{- end }}
{{- end }}
