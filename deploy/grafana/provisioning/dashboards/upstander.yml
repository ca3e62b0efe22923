apiVersion: 1
providers:
  - name: Upstander
    type: file
    options:
      path: /etc/grafana/dashboards
