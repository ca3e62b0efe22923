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
  # These two are optional: with no such service there are no targets.
  - job_name: flooding
    dns_sd_configs:
      - { names: [flooding], type: A, port: 9496 }
  - job_name: serve
    dns_sd_configs:
      - { names: [serve], type: A, port: 9512 }
