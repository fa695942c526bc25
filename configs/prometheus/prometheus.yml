global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert rules and the dashboard rely on this job name. List the `metrics` address of every Riffle.
  - job_name: riffle
    static_configs:
      - targets: ["riffle:9432"]
