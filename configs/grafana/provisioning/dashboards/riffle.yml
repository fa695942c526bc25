apiVersion: 1

providers:
  - name: riffle
    type: file
    options: {path: /var/lib/grafana/dashboards}
