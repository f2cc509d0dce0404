global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [/etc/prometheus/rules.yml]
scrape_configs:
  - job_name: oddpair
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
