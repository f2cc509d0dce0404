apiVersion: 1
providers:
  - {name: oddpair, type: file, options: {path: /etc/grafana/dashboards}}
