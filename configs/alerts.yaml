# Prometheus alert rules for `penstock serve`: name this file under `rule_files`. See docs/reference/operations.md.
groups:
  - name: penstock-health
    rules:
      - alert: PenstockDown
        expr: up{job=~".*penstock.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Sandboxes that have no other replica have no network.

      - alert: PenstockAuditUnavailable
        expr: penstock_audit_available == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log"
          description: It refuses every new request. Look for a full disk or a closed pipe.

      - alert: PenstockStoreUnavailable
        expr: penstock_store_available == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store"
          description: It refuses requests that have a shared limit or a grant. Its stderr says why.

      - alert: PenstockCaExpiresSoon
        expr: penstock_ca_expiry_timestamp_seconds - time() < 30 * 86400 >= 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The CA of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
          description: Give sandboxes a new CA's certificate, then replace the CA.

      - alert: PenstockCaExpiring
        expr: penstock_ca_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The CA of {{ $labels.instance }} has under three days left, or has expired"
          description: With an expired CA, every TLS handshake with a sandbox fails.

      - alert: PenstockDrainStuck
        expr: penstock_draining == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been draining for half an hour"
          description: It takes no new connection. Look for a long tunnel and a long server.drain_timeout.

      - alert: PenstockMemoryNearlyFull
        expr: penstock_memory_used_bytes / penstock_memory_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} hold {{ $value | humanizePercentage }} of server.max_memory"
          description: When it is full, the heaviest client's connections are closed. Add memory or replicas.

      - alert: PenstockOverloaded
        expr: sum without (tool, decision) (rate(penstock_requests_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests as overloaded"
          description: The audit log names the clients. Give them limits, or add replicas.

      - alert: PenstockWebhookLosingEvents
        expr: sum without (result) (increase(penstock_webhook_events_total{result=~"failed|dropped"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not post some events to the webhook"
          description: Requests may wait for approval unseen. The audit log has every event.

      - alert: PenstockTelemetryLosingRecords
        expr: increase(penstock_telemetry_records_total{result="dropped"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} dropped records that were bound for the collector"
          description: The collector is down or too slow. The audit log has every record.

  - name: penstock-policy
    rules:
      - alert: PenstockReloadRefused
        expr: penstock_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new policy"
          description: The old one is in force, and a restart may fail. Its stderr says why.

      - alert: PenstockTeamFileBroken
        expr: penstock_broken_includes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load {{ $value }} of its team files"
          description: Those teams keep their last good rules. `penstock check` names the faults.

      - alert: PenstockCredentialUnavailable
        expr: sum by (job, tool) (rate(penstock_requests_total{reason="credential_unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The source of a credential keeps failing for {{ $labels.tool }}"
          description: Requests that need it are not forwarded.

  # These thresholds are starting points. Fit them to your traffic.
  - name: penstock-traffic
    rules:
      - alert: PenstockGrantFrozen
        expr: max by (job) (penstock_frozen_grants) > 0
        labels: {severity: warning}
        annotations:
          summary: "Frozen grants: {{ $value }}"
          description: Their sandboxes are refused. Read their records, then thaw or revoke them.

      # A detector's series begins with its first finding, which increase() alone would miss.
      - alert: PenstockSecretFound
        expr: |
          sum by (job, detector, action) (
            increase(penstock_findings_total[15m]) > 0
            or (penstock_findings_total unless last_over_time(penstock_findings_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.detector }} found a secret in traffic, and the action was {{ $labels.action }}"
          description: The audit log says where. If the action was `log`, the secret was passed on.

      - alert: PenstockManyRefusals
        expr: sum by (job, tool) (rate(penstock_requests_total{decision="deny"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.tool \"An unknown client\" }} is refused {{ $value | humanize }} times a second"
          description: A sandbox is in a loop or is trying its bounds, or the policy lacks a rule.

      - alert: PenstockUpstreamsFailing
        expr: |
          (
            sum by (job, tool) (rate(penstock_requests_total{reason=~"dns_failed|connect_failed|upstream_.+"}[5m]))
            > 0.1
          ) / sum by (job, tool) (rate(penstock_requests_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.tool }} fail upstream"
          description: Check the hosts in the audit log, the resolvers and any parent proxy.

      # The usual rate is the mean over as much of the last day as there is a record of. With none, it counts as 0.
      - alert: PenstockUploadSurge
        expr: |
          sum by (job, tool) (increase(penstock_transferred_bytes_total{direction="up"}[1h])) > 1e9
          unless sum by (job, tool) (rate(penstock_transferred_bytes_total{direction="up"}[1h]))
            <= 5 * avg_over_time(
              sum by (job, tool) (rate(penstock_transferred_bytes_total{direction="up"}[1h]))[1d:15m] offset 1h
            )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tool }} sent {{ $value | humanize }}B in an hour, over five times its usual rate"
          description: The audit log says where it went. An `upload` limit would bound it.

      - alert: PenstockSpendSurge
        expr: |
          sum by (job, tool) (increase(penstock_model_spend_total[1h])) > 10
          unless sum by (job, tool) (rate(penstock_model_spend_total[1h]))
            <= 5 * avg_over_time(
              sum by (job, tool) (rate(penstock_model_spend_total[1h]))[1d:15m] offset 1h
            )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tool }} spent {{ $value | humanize }} in an hour, over five times its usual rate"
          description: An agent may be in a loop. A limit on its spending would bound it.
