global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: oddpair
    static_configs:
      - targets: ["oddpair:9464"]
