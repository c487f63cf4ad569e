global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# By DNS, so that a service that was never started is no target, rather than one that is down.
scrape_configs:
  - job_name: foldline
    dns_sd_configs:
      - {names: [foldline], type: A, port: 8400, refresh_interval: 10s}
  - job_name: foldline-demo
    dns_sd_configs:
      - {names: [demo-foldline], type: A, port: 8400, refresh_interval: 10s}
