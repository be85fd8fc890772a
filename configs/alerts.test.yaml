# promtool test rules configs/alerts.test.yaml
# Each case lists every alert that fires at a moment, so it also shows that no other does. Samples are a minute apart.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy proxy
    interval: 1m
    input_series:
      - {series: 'up{job="penstock"}', values: 1x60}
      - {series: 'up{job="other"}', values: 0x60}
      - {series: 'penstock_audit_available', values: 1x60}
      - {series: 'penstock_store_available', values: 1x60}
      - {series: 'penstock_last_reload_successful', values: 1x60}
      - {series: 'penstock_draining', values: 0x60}
      - {series: 'penstock_broken_includes', values: 0x60}
      - {series: 'penstock_frozen_grants', values: 0x60}
      - {series: 'penstock_ca_expiry_timestamp_seconds', values: 31536000x60}
      - {series: 'penstock_memory_used_bytes', values: 70x60}
      - {series: 'penstock_memory_limit_bytes', values: 100x60}
      - {series: 'penstock_webhook_events_total{result="sent"}', values: 0+5x60}
      - {series: 'penstock_webhook_events_total{result="failed"}', values: 3x60}
      - {series: 'penstock_telemetry_records_total{result="sent"}', values: 0+600x60}
      - {series: 'penstock_telemetry_records_total{result="dropped"}', values: 3x60}
      - {series: 'penstock_requests_total{tool="a", decision="allow"}', values: 0+600x60}
      - {series: 'penstock_requests_total{tool="a", decision="deny", reason="host_not_allowed"}', values: 0+30x60}
    promql_expr_test:
      - expr: &firing 'count by (alertname, tool) (ALERTS{alertstate="firing"})'
        eval_time: 45m
        exp_samples: []

  - name: outages, but not one missed sample
    interval: 1m
    input_series:
      - {series: 'up{job="penstock"}', values: 1 0 1 1 0 0 0 1}
      - {series: 'penstock_audit_available', values: 1 0 1 1 0 0 0 1}
      - {series: 'penstock_store_available', values: 1 0 1 1 0 0 0 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PenstockDown"}', value: 1}
          - {labels: '{alertname="PenstockAuditUnavailable"}', value: 1}
          - {labels: '{alertname="PenstockStoreUnavailable"}', value: 1}
      - {expr: *firing, eval_time: 7m, exp_samples: []}

  - name: a CA with 30 days and 5 minutes left
    interval: 1m
    input_series:
      - {series: 'penstock_ca_expiry_timestamp_seconds', values: 2592300x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PenstockCaExpiresSoon"}', value: 1}

  - name: a CA with 3 days and 5 minutes left, then an expired one
    interval: 1m
    input_series:
      - {series: 'penstock_ca_expiry_timestamp_seconds', values: 259500x7 1x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="PenstockCaExpiresSoon"}', value: 1}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PenstockCaExpiring"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PenstockCaExpiring"}', value: 1}

  - name: a long drain
    interval: 1m
    input_series:
      - {series: 'penstock_draining', values: 1x35}
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="PenstockDrainStuck"}', value: 1}

  - name: lasting pressure
    interval: 1m
    input_series:
      - {series: 'penstock_memory_used_bytes', values: 90x15}
      - {series: 'penstock_memory_limit_bytes', values: 100x15}
      - {series: 'penstock_requests_total{tool="a", decision="deny", reason="overloaded"}', values: 0+2x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="PenstockMemoryNearlyFull"}', value: 1}
          - {labels: '{alertname="PenstockOverloaded"}', value: 1}

  - name: lost events and records
    interval: 1m
    input_series:
      - {series: 'penstock_webhook_events_total{result="failed"}', values: 0 0 1x20}
      - {series: 'penstock_webhook_events_total{result="dropped"}', values: 0 0 4x20}
      - {series: 'penstock_telemetry_records_total{result="dropped"}', values: 0 0 9x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="PenstockWebhookLosingEvents"}', value: 1}
          - {labels: '{alertname="PenstockTelemetryLosingRecords"}', value: 1}
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: a policy and a team file that stay broken
    interval: 1m
    input_series:
      - {series: 'penstock_last_reload_successful', values: 0x7 1}
      - {series: 'penstock_broken_includes', values: 2x7 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PenstockReloadRefused"}', value: 1}
          - {labels: '{alertname="PenstockTeamFileBroken"}', value: 1}
      - {expr: *firing, eval_time: 8m, exp_samples: []}

  - name: a credential that fails for long, and one that fails once
    interval: 1m
    input_series:
      - {series: 'penstock_requests_total{tool="a", decision="allow", reason="credential_unavailable"}', values: 0+1x15}
      - {series: 'penstock_requests_total{tool="b", decision="allow", reason="credential_unavailable"}', values: 0 1x14}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="PenstockCredentialUnavailable", tool="a"}', value: 1}

  - name: a frozen grant is one alert for the fleet
    interval: 1m
    input_series:
      - {series: 'penstock_frozen_grants{instance="one"}', values: 0 1 0}
      - {series: 'penstock_frozen_grants{instance="two"}', values: 0 1 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: []}
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="PenstockGrantFrozen"}', value: 1}
      - {expr: *firing, eval_time: 2m, exp_samples: []}

  - name: a detector's first finding, a gap in scraping, and its second
    interval: 1m
    input_series:
      - {series: 'penstock_findings_total{detector="known", action="mask"}', values: _x5 1x19 _x10 1x19 2x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PenstockSecretFound"}', value: 1}
      - {expr: *firing, eval_time: 22m, exp_samples: []}
      - {expr: *firing, eval_time: 48m, exp_samples: []}
      - expr: *firing
        eval_time: 56m
        exp_samples:
          - {labels: '{alertname="PenstockSecretFound"}', value: 1}

  - name: refusals add up across reasons
    interval: 1m
    input_series:
      - {series: 'penstock_requests_total{tool="a", decision="deny", reason="host_not_allowed"}', values: 0+45x15}
      - {series: 'penstock_requests_total{tool="a", decision="deny", reason="rate_limited"}', values: 0+45x15}
      - series: 'penstock_requests_total{tool="b", decision="would_deny", reason="host_not_allowed"}'
        values: 0+600x15
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PenstockManyRefusals", tool="a"}', value: 1}

  - name: failures count if they are many and a large share
    interval: 1m
    input_series:
      - {series: 'penstock_requests_total{tool="a", decision="allow"}', values: 0+60x15}
      - {series: 'penstock_requests_total{tool="a", decision="allow", reason="upstream_timeout"}', values: 0+30x15}
      - {series: 'penstock_requests_total{tool="busy", decision="allow"}', values: 0+6000x15}
      - {series: 'penstock_requests_total{tool="busy", decision="allow", reason="connect_failed"}', values: 0+30x15}
      - {series: 'penstock_requests_total{tool="quiet", decision="allow", reason="dns_failed"}', values: 0+1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PenstockUpstreamsFailing", tool="a"}', value: 1}

  - name: surges, but not steady use or downloads
    interval: 1m
    input_series:
      - {series: 'penstock_transferred_bytes_total{tool="a", direction="up"}', values: 0x120 0+100000000x60}
      - {series: 'penstock_transferred_bytes_total{tool="steady", direction="up"}', values: 0+100000000x181}
      - {series: 'penstock_transferred_bytes_total{tool="b", direction="down"}', values: 0x120 0+100000000x60}
      - {series: 'penstock_model_spend_total{tool="a"}', values: 0x120 0+1x60}
      - {series: 'penstock_model_spend_total{tool="steady"}', values: 0+1x181}
      - {series: 'penstock_model_spend_total{tool="small"}', values: 0x120 0+0.01x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 115m, exp_samples: []}
      - expr: *firing
        eval_time: 170m
        exp_samples:
          - {labels: '{alertname="PenstockUploadSurge", tool="a"}', value: 1}
          - {labels: '{alertname="PenstockSpendSurge", tool="a"}', value: 1}

  - name: the text for a client that has no tool
    interval: 1m
    input_series:
      - {series: 'penstock_requests_total{job="penstock", decision="deny"}', values: 0+120x15}
    alert_rule_test:
      - alertname: PenstockManyRefusals
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: penstock, severity: warning}
            exp_annotations:
              summary: An unknown client is refused 2 times a second
              description: A sandbox is in a loop or is trying its bounds, or the policy lacks a rule.
