# Alerts on pfse workers that are scraped as job="pfse". docs/runbook.md has an entry for each.
groups:
  - name: pfse-incidents
    rules:
      # One alert for each incident, from its first scrape to its resolution.
      # - The chain can grow and the worker can change, so neither is a label of the alert.
      # - A series that is gone means "resolved" only if a worker holds the partition and has listed all its
      #   incidents. Until then, as during a restart or a rebalance, the alert keeps itself firing, for up
      #   to a day.
      - alert: PfseIncident
        expr: |
          group by (job, partition, source, incident) (
              pfse_incident_firing
            or
              (
                  ALERTS{alertname="PfseIncident"}
                unless on (job, partition)
                  pfse_incidents_unlisted == 0
              )
              and on (job, incident) last_over_time(pfse_incident_firing[1d])
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $series := printf "pfse_incident_firing{incident=%q}" $labels.incident -}}
            {{ $found := or (query $series) (query (printf "last_over_time(%s[1d])" $series)) -}}
            {{ $labels.source }}: {{ with $found }}{{ . | first | label "episode" }}{{ end }}
            recurs far more often than chance
          runbook: docs/runbook.md#pfseincident

      - alert: PfseIncidentsUnlisted
        expr: sum by (job) (pfse_incidents_unlisted and pfse_partition_current == 1) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} more incidents are firing than the workers list"
          runbook: docs/runbook.md#pfseincidentsunlisted

  - name: pfse-service
    rules:
      # The other workers take over from one that dies, so only the loss of all is an outage.
      - alert: PfseDown
        expr: absent(up{job="pfse"} == 1)
        for: 2m
        labels:
          severity: critical
          job: pfse
        annotations:
          summary: No pfse worker answers
          runbook: docs/runbook.md#pfsedown

      - alert: PfseStalled
        expr: pfse_stalled == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The processing loop of {{ $labels.instance }} has stalled
          runbook: docs/runbook.md#pfsestalled

      - alert: PfseNotReady
        expr: pfse_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 10 minutes"
          runbook: docs/runbook.md#pfsenotready

      - alert: PfseCommitsFailing
        expr: sum by (job) (increase(pfse_aborts_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Transactions have kept failing for 10 minutes
          runbook: docs/runbook.md#pfsecommitsfailing

      - alert: PfseLagGrowing
        expr: |
          sum by (job) (max by (job, partition) (pfse_consumer_lag_records)) > 1000
            > sum by (job) (max by (job, partition) (pfse_consumer_lag_records offset 5m))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The workers are {{ $value | humanize }} records behind and losing ground
          runbook: docs/runbook.md#pfselaggrowing

      - alert: PfseInputStopped
        expr: sum by (job) (increase(pfse_events_read_total[10m])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No events are being read
          runbook: docs/runbook.md#pfseinputstopped

      # Here and in the next rule, the first term covers what a worker counted before its first scrape,
      # which increase() cannot see.
      - alert: PfseEventsRejected
        expr: |
          sum by (job, reason) (
              pfse_events_rejected_total{reason!~"empty|filtered"}
              and on (job, instance) time() - pfse_process_start_time_seconds < 900
            or
              increase(pfse_events_rejected_total{reason!~"empty|filtered"}[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Events are being rejected as {{ $labels.reason }}
          runbook: docs/runbook.md#pfseeventsrejected

      - alert: PfseInputExpired
        expr: |
          sum by (job) (
              pfse_records_expired_total and on (job, instance) time() - pfse_process_start_time_seconds < 900
            or
              increase(pfse_records_expired_total[15m])
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: Kafka deleted input before it was read
          runbook: docs/runbook.md#pfseinputexpired

      - alert: PfseBudgetHit
        expr: sum by (job) (pfse_sources_over_budget) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Sources whose windows are cut short by window_budget: {{ $value }}"
          runbook: docs/runbook.md#pfsebudgethit
