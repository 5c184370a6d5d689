# Scrapes fabricwatch and loads its rules. See docs/alerts.md.
global:
  # A multiple of the daemon's --interval (5s), so that every scrape finds a poll of the same age.
  scrape_interval: 15s
  evaluation_interval: 15s
  # Runbook links lead to the daemon on the faulty host. To send them elsewhere, set this label here or on a target.
  # external_labels:
  #   runbooks: https://monitor.example.org:19849/runbooks

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["localhost:9093"]

scrape_configs:
  # The rules find the daemons by a job name that contains "fabricwatch".
  - job_name: fabricwatch
    static_configs:
      - targets: ["node1:19849", "node2:19849"]
        labels:
          # Optional. The fleet rules compare a host only with hosts of the same job and fabric.
          fabric: compute
