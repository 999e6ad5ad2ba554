apiVersion: 1
providers:
  - name: echelon
    type: file
    options:
      path: /etc/grafana/dashboards
