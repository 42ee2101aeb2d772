{{- $certificates := .Values.certificates -}}
{{- $selfManaged := eq $certificates.source "self-managed" -}}
{{- /* A mesh's proxy would sit between the API server and us, and may need a pod that we have yet to admit. */ -}}
{{- $meshLabels := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" -}}
{{- $meshAnnotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ephemeral-guard.metadata" (list . "ephemeral-guard") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # An extra replica would need a node on which the ports are free.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "ephemeral-guard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ephemeral-guard.labels" . | fromYaml) .Values.podLabels $meshLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) .Values.podAnnotations $meshAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: ephemeral-guard
      # Our own Service would set EPHEMERAL_GUARD_PORT, which is also the variable for --port.
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          whenUnsatisfiable: {{ $otherwise }}
          maxSkew: 1
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ephemeral-guard.selector" $ | nindent 14 }}
        {{- end }}
      # No runAsUser: the image has a numeric one, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: {{ include "ephemeral-guard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --in-cluster
            - --namespace={{ include "ephemeral-guard.namespace" . }}
            - "--host=::"
            - --port={{ .Values.port }}
            - --metrics-port={{ .Values.metricsPort }}
            - --log-level={{ .Values.logLevel }}
            - --policy=/etc/ephemeral-guard/config/policy.yaml
            {{- if $selfManaged }}
            - --certificate-secret=ephemeral-guard-certificates
            - --certificate-lifetime={{ $certificates.selfManaged.lifetime }}
            - --ca-lifetime={{ $certificates.selfManaged.caLifetime }}
            - --ca-overlap={{ $certificates.selfManaged.caOverlap }}
            {{- else }}
            - --tls-cert=/etc/ephemeral-guard/tls/tls.crt
            - --tls-key=/etc/ephemeral-guard/tls/tls.key
            {{- end }}
            {{- if $certificates.clientCA }}
            - --client-ca=/etc/ephemeral-guard/config/client-ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.nodeOptions }}
          env:
            - {name: NODE_OPTIONS, value: {{ quote . }}}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}, protocol: TCP}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, because restarting a busy replica only makes the other one busier.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/ephemeral-guard/config, readOnly: true}
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/ephemeral-guard/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: ephemeral-guard}
        {{- if not $selfManaged }}
        - name: tls
          secret:
            secretName: {{ eq $certificates.source "secret" | ternary $certificates.secret.name "ephemeral-guard-tls" | quote }}
        {{- end }}
