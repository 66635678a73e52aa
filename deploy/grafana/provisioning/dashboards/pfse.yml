apiVersion: 1
providers:
  - name: pfse
    type: file
    options:
      path: /etc/grafana/dashboards
