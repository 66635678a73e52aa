global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: pfse
    # Compose's DNS answers with the address of every worker.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 6066
        refresh_interval: 15s
