# Alerts on pfse workers that are scraped as job="pfse". docs/runbook.md has an entry for each.
groups:
  - name: pfse-problems
    rules:
      # One alert for each problem, from its first scrape until it closes.
      # - Its chain can grow and every worker reports it, so neither is a label of the alert.
      # - It has the problem's severity. If that rises, the alert is replaced by one with the higher.
      # - A series that is gone means "closed" only if some worker is up to date and has listed all problems.
      #   Until then, as during a restart, the alert keeps itself firing, for up to a day.
      - alert: PfseProblem
        expr: |
          group by (job, fleet, problem, severity) (
              pfse_problem_sources
            or on (job, problem)
              (
                  ALERTS{alertname="PfseProblem"}
                unless on (job)
                  pfse_problems_unlisted == 0
              )
              and on (job, problem) last_over_time(pfse_problem_sources[1d])
          )
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            {{ $series := printf "pfse_problem_sources{problem=%q}" $labels.problem -}}
            {{ $found := or (query $series) (query (printf "topk(1, last_over_time(%s[1d]))" $series)) -}}
            {{ with $found }}{{ . | first | label "summary" }}{{ end }}
          accept: pfse accept {{ $labels.problem }}
          runbook: docs/runbook.md#pfseproblem

      - alert: PfseProblemsUnlisted
        expr: max by (job) (pfse_problems_unlisted) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} more problems are open than the workers list"
          runbook: docs/runbook.md#pfseproblemsunlisted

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

      - alert: PfsePartitionBlocked
        expr: max by (job, partition) (pfse_partition_blocked) == 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Partition {{ $labels.partition }} is waiting for Kafka, so its sources go unwatched
          runbook: docs/runbook.md#pfsepartitionblocked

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

      # Here and in the next two rules, the first term covers what a worker counted before its first scrape,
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

      - alert: PfseLogReset
        expr: |
          sum by (job, reason) (
              pfse_log_resets_total and on (job, instance) time() - pfse_process_start_time_seconds < 900
            or
              increase(pfse_log_resets_total[15m])
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: A topic was {{ $labels.reason }} while it was being read, so events may be lost
          runbook: docs/runbook.md#pfselogreset

      - alert: PfseBudgetHit
        expr: sum by (job) (pfse_sources_over_budget) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Sources whose windows are cut short by window_budget: {{ $value }}"
          runbook: docs/runbook.md#pfsebudgethit
