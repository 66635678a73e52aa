route:
  receiver: operators
  group_by: [alertname, job]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # A group of its own for each problem: one notification when it opens and one when it closes.
    - matchers: [alertname="PfseProblem"]
      group_by: [alertname, job, fleet, problem]
      group_wait: 5s
      group_interval: 30s
      # Alertmanager forgets a notification after five days, so this is as near to never as it gets.
      repeat_interval: 5d

inhibit_rules:
  # Say the cause, and not its effects too.
  - source_matchers: [alertname=~"PfseDown|PfseStalled|PfseNotReady|PfsePartitionBlocked"]
    target_matchers: [alertname=~"PfseInputStopped|PfseLagGrowing"]
    equal: [job]

receivers:
  # Alerts show in Alertmanager's own page, and go nowhere else until this has an integration.
  # docs/service.md has an example.
  - name: operators
