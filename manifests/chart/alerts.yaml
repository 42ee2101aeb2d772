# A plain Prometheus rule file. With alerts.enabled the chart wraps it in a PrometheusRule.
groups:
  - name: ephemeral-guard
    rules:
      - alert: EphemeralGuardDown
        # Only the webhook has this metric, so the monitor cannot hide an outage.
        expr: absent(ephemeral_guard_certificate_expiry_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No ephemeral-guard replica is being scraped. If none runs, enforcing namespaces may refuse new pods.
      - alert: EphemeralGuardCallsFailing
        expr: >-
          sum by (name) (rate(apiserver_admission_webhook_rejection_count{name="pods.enforce.ephemeral-guard", error_type="calling_webhook_error"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pods are refused because the API server's calls to ephemeral-guard fail.
      - alert: EphemeralGuardFailingOpen
        expr: sum by (name) (rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]ephemeral-guard"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests skip the webhook {{ $labels.name }} because calls to it fail.
      # A controller retries at least every 17 minutes, so this lasts as long as its pods are denied.
      - alert: EphemeralGuardDenyingPods
        expr: time() - max by (namespace) (ephemeral_guard_last_denial_timestamp_seconds{kind="pod"}) < 20 * 60
        labels: {severity: warning}
        annotations:
          summary: >-
            New pods in {{ $labels.namespace }} were denied, so a workload may be short of replicas.
            "kubectl get events -n {{ $labels.namespace }} --field-selector reason=FailedCreate" shows which.
      - alert: EphemeralGuardErrors
        expr: sum by (code) (rate(ephemeral_guard_request_errors_total{code=~"5..|413|429"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: ephemeral-guard answers some requests with HTTP {{ $labels.code }} and no verdict.
      - alert: EphemeralGuardSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(ephemeral_guard_request_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One verdict in a hundred takes over a second. The API server gives up after three.
      - alert: EphemeralGuardCertificateExpiring
        expr: min by (certificate) (ephemeral_guard_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate of ephemeral-guard expires within a week and has not been renewed.
      - alert: EphemeralGuardPolicyInvalid
        expr: min(ephemeral_guard_policy_last_reload_successful) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The policy is bad. Running replicas keep the last good one, but a new replica cannot start.
      - alert: EphemeralGuardCacheStale
        expr: max by (resource) (ephemeral_guard_cache_age_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica or the monitor cannot refresh its {{ $labels.resource }}, and uses what it last saw.
      - alert: EphemeralGuardExemptionExpiring
        expr: 0 < min by (exemption) (ephemeral_guard_exemption_expiry_timestamp_seconds) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: exemptions[{{ $labels.exemption }}] of the policy ends within two weeks.
  - name: ephemeral-guard-nodes
    rules:
      - alert: NodeUnderDiskPressure
        expr: max by (node) (kube_node_status_condition{condition="DiskPressure", status="true"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} is short of disk. It evicts pods and refuses new ones.
      # The kubelet calls its counter kubelet_evictions, and some pipelines add _total. A series first appears at 1,
      # which increase() misses, so the second half catches a node's first eviction.
      - alert: PodsEvictedForDisk
        expr: >-
          increase({__name__=~"kubelet_evictions(_total)?", eviction_signal=~".*fs[.].*"}[15m]) > 0
          or (
            {__name__=~"kubelet_evictions(_total)?", eviction_signal=~".*fs[.].*"} > 0
            unless {__name__=~"kubelet_evictions(_total)?"} offset 15m
          )
        labels: {severity: warning}
        annotations:
          summary: The kubelet at {{ $labels.instance }} evicted pods for {{ $labels.eviction_signal }}.
