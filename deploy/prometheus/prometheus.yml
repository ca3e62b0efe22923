global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

# A service's name resolves to every one of its containers, so `--scale` needs no change here.
scrape_configs:
  - job_name: worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 10s }
  - job_name: monitor
    dns_sd_configs:
      - { names: [monitor], type: A, port: 9480, refresh_interval: 10s }
  - job_name: flooding # optional; with no such service there are no targets
    dns_sd_configs:
      - { names: [flooding], type: A, port: 9496 }
