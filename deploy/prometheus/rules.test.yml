# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an incident is one alert while its chain grows, and ends with its series
    interval: 1m
    input_series:
      - series: pfse_incident_firing{job="pfse", instance="a", partition="0", source="pump", incident="i", episode="A → B"}
        values: _ 1 1 stale
      - series: pfse_incident_firing{job="pfse", instance="a", partition="0", source="pump", incident="i", episode="A → B → C"}
        values: _ _ _ 1 1 stale
      - series: pfse_incidents_unlisted{job="pfse", instance="a", partition="0"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 0m, alertname: PfseIncident}
      - eval_time: 2m
        alertname: PfseIncident
        exp_alerts: &pump
          - exp_labels: &pump_labels {job: pfse, partition: "0", source: pump, incident: i, severity: warning}
            exp_annotations:
              summary: "pump: A → B recurs far more often than chance"
              runbook: docs/runbook.md#pfseincident
      - eval_time: 3m
        alertname: PfseIncident
        exp_alerts:
          - exp_labels: *pump_labels
            exp_annotations:
              summary: "pump: A → B → C recurs far more often than chance"
              runbook: docs/runbook.md#pfseincident
      - {eval_time: 5m, alertname: PfseIncident}

  - name: an incident outlasts an hour without its partition, then a backlog on another worker
    interval: 1m
    input_series:
      - series: pfse_incident_firing{job="pfse", instance="a", partition="0", source="pump", incident="i", episode="A → B"}
        values: 1 1 stale
      - series: pfse_incidents_unlisted{job="pfse", instance="a", partition="0"}
        values: 0 0 stale
      - series: pfse_incidents_unlisted{job="pfse", instance="b", partition="1"}
        values: 0x90
      - series: pfse_incidents_unlisted{job="pfse", instance="b", partition="0"}
        values: _x60 1x9 0x9 stale
      - series: pfse_incident_firing{job="pfse", instance="b", partition="0", source="pump", incident="i", episode="A → B"}
        values: _x70 1x4 stale
    alert_rule_test:
      - {eval_time: 2m, alertname: PfseIncident, exp_alerts: *pump}
      - {eval_time: 59m, alertname: PfseIncident, exp_alerts: *pump}
      - {eval_time: 69m, alertname: PfseIncident, exp_alerts: *pump}
      - {eval_time: 74m, alertname: PfseIncident, exp_alerts: *pump}
      - {eval_time: 75m, alertname: PfseIncident}
      # Losing the partition again does not bring it back.
      - {eval_time: 81m, alertname: PfseIncident}

  - name: an incident of a service that never returns is dropped after a day
    interval: 1m
    input_series:
      - series: pfse_incident_firing{job="pfse", instance="a", partition="0", source="pump", incident="i", episode="A → B"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 23h, alertname: PfseIncident, exp_alerts: *pump}
      - {eval_time: 24h5m, alertname: PfseIncident}

  - name: names are text, never a template or a query
    interval: 1m
    input_series:
      - series: 'pfse_incident_firing{job="pfse", partition="0", source="\"} or up {{ $value }}", incident="i", episode="<b>{{ . }}</b> → %s"}'
        values: "1"
    alert_rule_test:
      - eval_time: 0m
        alertname: PfseIncident
        exp_alerts:
          - exp_labels: {job: pfse, partition: "0", source: '"} or up {{ $value }}', incident: i, severity: warning}
            exp_annotations:
              summary: '"} or up {{ $value }}: <b>{{ . }}</b> → %s recurs far more often than chance'
              runbook: docs/runbook.md#pfseincident

  - name: incidents past the cap alert, those in a backlog do not
    interval: 1m
    input_series:
      - series: pfse_incidents_unlisted{job="pfse", instance="a", partition="0"}
        values: 7x20
      - series: pfse_partition_current{job="pfse", instance="a", partition="0"}
        values: 0x9 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: PfseIncidentsUnlisted}
      - eval_time: 12m
        alertname: PfseIncidentsUnlisted
        exp_alerts:
          - exp_labels: {job: pfse, severity: critical}
            exp_annotations:
              summary: 7 more incidents are firing than the workers list
              runbook: docs/runbook.md#pfseincidentsunlisted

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
