# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a problem is one alert on two workers while it grows, and ends with its series
    interval: 1m
    input_series:
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", episode="A → B", summary="On one"}
        values: _ 1 1 stale
      - series: pfse_problem_sources{job="pfse", instance="b", fleet="pumps", problem="p", episode="A → B", summary="On one"}
        values: _ 1 stale
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", episode="A → B → C", summary="On many"}
        values: _ _ _ 20 50 stale
      - series: pfse_problems_unlisted{job="pfse", instance="a"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 0m, alertname: PfseProblem}
      - eval_time: 1m
        alertname: PfseProblem
        exp_alerts: &pumps
          - exp_labels: &pumps_labels {job: pfse, fleet: pumps, problem: p, severity: warning}
            exp_annotations: {summary: On one, accept: pfse accept p, runbook: "docs/runbook.md#pfseproblem"}
      - {eval_time: 2m, alertname: PfseProblem, exp_alerts: *pumps}
      - eval_time: 3m
        alertname: PfseProblem
        exp_alerts:
          - exp_labels: *pumps_labels
            exp_annotations: {summary: On many, accept: pfse accept p, runbook: "docs/runbook.md#pfseproblem"}
      - {eval_time: 5m, alertname: PfseProblem}

  - name: a problem has its severity, also when that rises and while no worker answers
    interval: 1m
    input_series:
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", severity="info", summary="On one"}
        values: 1 1 stale
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", severity="critical", summary="On one"}
        values: _ _ 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: PfseProblem
        exp_alerts:
          - exp_labels: {job: pfse, fleet: pumps, problem: p, severity: info}
            exp_annotations: &on_one {summary: On one, accept: pfse accept p, runbook: "docs/runbook.md#pfseproblem"}
      - eval_time: 2m
        alertname: PfseProblem
        exp_alerts: &critical
          - exp_labels: {job: pfse, fleet: pumps, problem: p, severity: critical}
            exp_annotations: *on_one
      - {eval_time: 30m, alertname: PfseProblem, exp_alerts: *critical}

  - name: a problem outlasts an hour without any worker
    interval: 1m
    input_series:
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", episode="A → B", summary="On one"}
        values: 1 1 stale
      - series: pfse_problems_unlisted{job="pfse", instance="a"}
        values: 0 0 stale
      - series: pfse_problems_unlisted{job="pfse", instance="b"}
        values: _x70 0x9 stale
      - series: pfse_problem_sources{job="pfse", instance="b", fleet="pumps", problem="p", episode="A → B", summary="On one"}
        values: _x70 1x4 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: PfseProblem, exp_alerts: *pumps}
      - {eval_time: 69m, alertname: PfseProblem, exp_alerts: *pumps}
      - {eval_time: 74m, alertname: PfseProblem, exp_alerts: *pumps}
      - {eval_time: 75m, alertname: PfseProblem}
      # Losing the worker again does not bring it back.
      - {eval_time: 81m, alertname: PfseProblem}

  - name: a problem of a service that never returns is dropped after a day
    interval: 1m
    input_series:
      - series: pfse_problem_sources{job="pfse", instance="a", fleet="pumps", problem="p", episode="A → B", summary="On one"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 23h, alertname: PfseProblem, exp_alerts: *pumps}
      - {eval_time: 24h5m, alertname: PfseProblem}

  - name: names are text, never a template or a query
    interval: 1m
    input_series:
      - series: 'pfse_problem_sources{job="pfse", fleet="\"} or up {{ $value }}", problem="p", summary="<b>{{ . }}</b> → %s"}'
        values: "1"
    alert_rule_test:
      - eval_time: 0m
        alertname: PfseProblem
        exp_alerts:
          - exp_labels: {job: pfse, fleet: '"} or up {{ $value }}', problem: p, severity: warning}
            exp_annotations:
              summary: "<b>{{ . }}</b> → %s"
              accept: pfse accept p
              runbook: docs/runbook.md#pfseproblem

  - name: problems past the cap alert, and are not counted twice
    interval: 1m
    input_series:
      - series: pfse_problems_unlisted{job="pfse", instance="a"}
        values: 0x9 7x10
      - series: pfse_problems_unlisted{job="pfse", instance="b"}
        values: 0x9 7x10
    alert_rule_test:
      - {eval_time: 11m, alertname: PfseProblemsUnlisted}
      - eval_time: 12m
        alertname: PfseProblemsUnlisted
        exp_alerts:
          - exp_labels: {job: pfse, severity: critical}
            exp_annotations:
              summary: 7 more problems are open than the workers list
              runbook: docs/runbook.md#pfseproblemsunlisted

  - name: a blocked partition alerts, and so does a log that was cut back
    interval: 1m
    input_series:
      - series: pfse_partition_blocked{job="pfse", instance="a", partition="2"}
        values: 0 1 0 1 1
      - series: pfse_process_start_time_seconds{job="pfse", instance="a"}
        values: 0x40
      - series: pfse_log_resets_total{job="pfse", instance="a", reason="truncated"}
        values: 0x19 1x20
    alert_rule_test:
      - {eval_time: 3m, alertname: PfsePartitionBlocked}
      - eval_time: 4m
        alertname: PfsePartitionBlocked
        exp_alerts:
          - exp_labels: {job: pfse, partition: "2", severity: critical}
            exp_annotations:
              summary: Partition 2 is waiting for Kafka, so its sources go unwatched
              runbook: docs/runbook.md#pfsepartitionblocked
      - {eval_time: 19m, alertname: PfseLogReset}
      - eval_time: 20m
        alertname: PfseLogReset
        exp_alerts:
          - exp_labels: {job: pfse, reason: truncated, severity: critical}
            exp_annotations:
              summary: A topic was truncated while it was being read, so events may be lost
              runbook: docs/runbook.md#pfselogreset

  - name: the service is down when no worker answers, or none is discovered
    interval: 1m
    input_series:
      - series: up{job="pfse", instance="a"}
        values: 1 0x19 stale
      - series: up{job="pfse", instance="b"}
        values: 1x9 0x10 stale
    alert_rule_test:
      - {eval_time: 11m, alertname: PfseDown}
      - eval_time: 12m
        alertname: PfseDown
        exp_alerts: &down
          - exp_labels: {job: pfse, severity: critical}
            exp_annotations: {summary: No pfse worker answers, runbook: "docs/runbook.md#pfsedown"}
      - {eval_time: 22m, alertname: PfseDown, exp_alerts: *down}

  - name: a worker stalls, and another never gets ready
    interval: 1m
    input_series:
      - series: pfse_stalled{job="pfse", instance="a"}
        values: 0x4 1x10
      - series: pfse_ready{job="pfse", instance="a"}
        values: 0x2 1x12
      - series: pfse_ready{job="pfse", instance="b"}
        values: 0x15
    alert_rule_test:
      - {eval_time: 5m, alertname: PfseStalled}
      - eval_time: 6m
        alertname: PfseStalled
        exp_alerts:
          - exp_labels: {job: pfse, instance: a, severity: critical}
            exp_annotations: {summary: The processing loop of a has stalled, runbook: "docs/runbook.md#pfsestalled"}
      - {eval_time: 9m, alertname: PfseNotReady}
      - eval_time: 10m
        alertname: PfseNotReady
        exp_alerts:
          - exp_labels: {job: pfse, instance: b, severity: critical}
            exp_annotations: {summary: b has not been ready for 10 minutes, runbook: "docs/runbook.md#pfsenotready"}

  - name: one abort is a rebalance, a run of them is a fault
    interval: 1m
    input_series:
      - series: pfse_aborts_total{job="pfse", instance="a"}
        values: 0 1x19 2+1x20
    alert_rule_test:
      - {eval_time: 12m, alertname: PfseCommitsFailing}
      - eval_time: 35m
        alertname: PfseCommitsFailing
        exp_alerts:
          - exp_labels: {job: pfse, severity: warning}
            exp_annotations:
              summary: Transactions have kept failing for 10 minutes
              runbook: docs/runbook.md#pfsecommitsfailing

  - name: lag alerts when it is large and growing, not when it is small or shrinking
    interval: 1m
    input_series:
      - series: pfse_consumer_lag_records{job="pfse", instance="a", partition="0"}
        values: 0+10x19 900000-40000x19 0+1000x20
    alert_rule_test:
      - {eval_time: 19m, alertname: PfseLagGrowing}
      - {eval_time: 39m, alertname: PfseLagGrowing}
      - eval_time: 60m
        alertname: PfseLagGrowing
        exp_alerts:
          - exp_labels: {job: pfse, severity: warning}
            exp_annotations:
              summary: The workers are 20k records behind and losing ground
              runbook: docs/runbook.md#pfselaggrowing

  - name: input has stopped when no worker reads any
    interval: 1m
    input_series:
      - series: pfse_events_read_total{job="pfse", instance="a"}
        values: 0x40
      - series: pfse_events_read_total{job="pfse", instance="b"}
        values: 0+100x19 1900x20
    alert_rule_test:
      - {eval_time: 25m, alertname: PfseInputStopped}
      - eval_time: 36m
        alertname: PfseInputStopped
        exp_alerts:
          - exp_labels: {job: pfse, severity: warning}
            exp_annotations: {summary: No events are being read, runbook: "docs/runbook.md#pfseinputstopped"}

  - name: one rejected event alerts, a filtered one does not
    interval: 1m
    input_series:
      - series: pfse_process_start_time_seconds{job="pfse", instance="a"}
        values: 0x60
      - series: pfse_events_rejected_total{job="pfse", instance="a", reason="late"}
        values: 0x29 1x30
      - series: pfse_events_rejected_total{job="pfse", instance="a", reason="filtered"}
        values: 5+100x60
    alert_rule_test:
      - {eval_time: 5m, alertname: PfseEventsRejected}
      - {eval_time: 29m, alertname: PfseEventsRejected}
      - eval_time: 30m
        alertname: PfseEventsRejected
        exp_alerts: &late
          - exp_labels: {job: pfse, reason: late, severity: warning}
            exp_annotations:
              summary: Events are being rejected as late
              runbook: docs/runbook.md#pfseeventsrejected
      - {eval_time: 46m, alertname: PfseEventsRejected}

  - name: what was lost before the first scrape alerts too
    interval: 1m
    input_series:
      - series: pfse_process_start_time_seconds{job="pfse", instance="a"}
        values: 0x20
      - series: pfse_events_rejected_total{job="pfse", instance="a", reason="late"}
        values: 3x20
      - series: pfse_records_expired_total{job="pfse", instance="a"}
        values: 500x20
    alert_rule_test:
      - {eval_time: 1m, alertname: PfseEventsRejected, exp_alerts: *late}
      - eval_time: 1m
        alertname: PfseInputExpired
        exp_alerts:
          - exp_labels: {job: pfse, severity: critical}
            exp_annotations:
              summary: Kafka deleted input before it was read
              runbook: docs/runbook.md#pfseinputexpired
      - {eval_time: 16m, alertname: PfseEventsRejected}
      - {eval_time: 16m, alertname: PfseInputExpired}

  - name: the budget alerts when it keeps being hit
    interval: 1m
    input_series:
      - series: pfse_sources_over_budget{job="pfse", instance="a"}
        values: 1x4 0x9 2x15
    alert_rule_test:
      - {eval_time: 11m, alertname: PfseBudgetHit}
      - eval_time: 25m
        alertname: PfseBudgetHit
        exp_alerts:
          - exp_labels: {job: pfse, severity: warning}
            exp_annotations:
              summary: "Sources whose windows are cut short by window_budget: 2"
              runbook: docs/runbook.md#pfsebudgethit
