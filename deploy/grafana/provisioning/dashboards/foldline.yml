apiVersion: 1
providers:
  - name: foldline
    type: file
    options: {path: /etc/grafana/dashboards}
