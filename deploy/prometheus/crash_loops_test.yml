# promtool test rules crash_loops_test.yml
# Each process runs well for the first five minutes.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a worker that is ready for a moment after each of its starts
    interval: 15s
    input_series:
      - series: upstander_ready{instance="w"}
        values: &flapping >-
          1x19 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _
          1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _
      - { series: 'upstander_posts_total{instance="w"}', values: *flapping }
      - series: process_start_time_seconds{instance="w"}
        values: >-
          0x19 300 stale _ 345 stale _ 390 stale _ 435 stale _ 480 stale _ 525 stale _
          570 stale _ 615 stale _ 660 stale _ 705 stale _ 750 stale _
          795 stale _ 840 stale _ 885 stale _ 930 stale _ 975 stale _
    alert_rule_test:
      - { eval_time: 5m, alertname: UpstanderCrashLoop }
      - eval_time: 9m
        alertname: UpstanderCrashLoop
        exp_alerts: &crash_loop
          - exp_labels: { severity: critical, instance: w }
            exp_annotations:
              summary: w is down or keeps stopping. The last line of its log says why.
      - eval_time: 12m
        alertname: UpstanderNoWorker
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is ready. Posts wait in Kafka, and nothing is flagged.

  - name: a worker that dies before each scrape, beside one that works and a program that is not ours
    interval: 15s
    input_series:
      - { series: 'up{instance="w"}', values: 1x19 0x40 }
      - { series: 'upstander_ready{instance="w"}', values: 1x19 stale }
      - { series: 'up{instance="well"}', values: 1x60 }
      - { series: 'upstander_ready{instance="well"}', values: 1x60 }
      - { series: 'upstander_posts_total{instance="well"}', values: 0+9x60 }
      - { series: 'up{instance="other"}', values: 0x60 }
    alert_rule_test:
      - { eval_time: 10m, alertname: UpstanderCrashLoop, exp_alerts: *crash_loop }
      - { eval_time: 14m, alertname: UpstanderNoWorker }

  - name: one restart, and a worker that is taken away, are no loop
    interval: 15s
    input_series:
      - { series: 'up{instance="w"}', values: 1x19 0x3 1x36 }
      - { series: 'upstander_ready{instance="w"}', values: 1x19 stale _x3 1x36 }
      - { series: 'upstander_posts_total{instance="w"}', values: 1x19 stale _x3 1x36 }
      - { series: 'process_start_time_seconds{instance="w"}', values: 0x19 stale _x3 310x36 }
      - { series: 'up{instance="gone"}', values: 1x19 0 0 stale }
      - { series: 'upstander_ready{instance="gone"}', values: 1x19 stale }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing", severity="critical"}[15m])
        eval_time: 15m
