global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [recording.yml, alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # RepairwatchProberDown looks for "repairwatch" in the job's name. A scrape spends no quota.
  - job_name: repairwatch
    static_configs:
      - targets: ["repairwatch:9464"]
