# No rule depends on a job's name: a worker is whatever has upstander_posts_total, and a monitor
# whatever has upstander_ledger_up. Every monitor gives the same estimates, so rules take the max.
groups:
  - name: upstander-running
    rules:
      - alert: UpstanderNoWorker
        expr: absent(upstander_ready == 1 and on (instance) upstander_posts_total)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready. Posts wait in Kafka, and nothing is flagged.

      - alert: UpstanderNoMonitor
        expr: absent(upstander_ready == 1 and on (instance) upstander_ledger_up == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No monitor is ready with Redis. Error rates and incidents are delayed.

      - alert: UpstanderLag
        expr: sum by (topic) (max by (topic, partition) (upstander_consumer_lag)) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 10,000 messages wait in {{ $labels.topic }}. Add workers or monitors.

      - alert: UpstanderDeadLetters
        expr: sum by (reason) (increase(upstander_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Messages were not scored ({{ $labels.reason }}). See `upstander dead-letters`.

      - alert: UpstanderModelNotFollowed
        expr: min(upstander_registry_up) == 0 or sum(increase(upstander_refused_bundles_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A worker can't get the live model, and serves its last. Run `upstander doctor`.

  - name: upstander-accuracy
    rules:
      # These two compare the ends of the intervals, so that chance alone seldom fires them.
      - alert: UpstanderFalseAlarmsOverTarget
        expr: |
          max by (class, model) (upstander_false_alarm_rate{bound="low"})
            > on () group_left () max(upstander_false_alarm_target)
          and on (model) upstander_model_info{role="live"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: >-
            At least {{ $value | humanizePercentage }} of harmless posts are flagged
            ({{ $labels.class }}). See `upstander tune`.

      - alert: UpstanderRecallFalling
        expr: |
          max by (class, model) (upstander_recall{bound="high"})
            < on (class) group_left () max by (class) (max_over_time(upstander_recall{bound="low"}[14d]))
          and on (model) upstander_model_info{role="live"}
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: >-
            Recall ({{ $labels.class }}) is at most {{ $value | humanizePercentage }}, and was higher
            within two weeks. Retrain, or roll back.

      # A post with no words (zxx) hides nothing from the model, and a few posts are only chance.
      - alert: UpstanderUnreadablePosts
        expr: |
          (sum(increase(upstander_unreadable_posts_by_language_total{language!="zxx"}[1h])) >= 20)
            / sum(increase(upstander_posts_total[1h])) > 0.05
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: >-
            The model can't read {{ $value | humanizePercentage }} of posts, so abuse in them may
            pass. The dashboard shows their languages.

      - alert: UpstanderNoVerdicts
        expr: |
          sum(increase(upstander_monitor_messages_total{topic="verdicts"}[1d])) == 0
          and on () sum(increase(upstander_monitor_messages_total{topic!="verdicts"}[1d] offset 1d)) > 0
        labels: { severity: warning }
        annotations:
          summary: No verdict came for a day, so the error rates go stale. Run `upstander review`.

      - alert: UpstanderAuditsUnreviewed
        expr: |
          sum(max by (model) (upstander_window_audit_verdicts))
            / (sum(max by (model) (upstander_window_audits)) >= 100) < 0.5
        for: 1d
        labels: { severity: info }
        annotations:
          summary: Most audits have no verdict. Review them first, or lower the audit rate.

      - alert: UpstanderInvalidVerdicts
        expr: sum(increase(upstander_monitor_invalid_messages_total{topic="verdicts"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The monitor skipped verdicts that it could not read. Its log says where and why.

      - alert: UpstanderStaleModel
        expr: time() - max(upstander_model_published_timestamp_seconds) > 90 * 86400
        labels: { severity: info }
        annotations:
          summary: The live model is over 90 days old. Retrain it on `upstander export`.
