route:
  receiver: operators
  group_by: [alertname, job]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # A group of its own for each incident: one notification when it fires and one when it resolves.
    - matchers: [alertname="PfseIncident"]
      group_by: [alertname, job, source, incident]
      group_wait: 5s
      group_interval: 30s
      # Alertmanager forgets a notification after five days, so this is as near to never as it gets.
      repeat_interval: 5d

inhibit_rules:
  # Say the cause, and not its effects too.
  - source_matchers: [alertname=~"PfseDown|PfseStalled|PfseNotReady"]
    target_matchers: [alertname=~"PfseInputStopped|PfseLagGrowing"]
    equal: [job]

receivers:
  # Alerts show in Alertmanager's own page, and go nowhere else until this has an integration.
  # docs/deploy.md has an example.
  - name: operators
