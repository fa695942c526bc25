groups:
  - name: riffle
    rules:
      - alert: RiffleDown
        expr: up{job="riffle"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Riffle {{ $labels.instance }} does not answer"
          action: "Read its log, and start it again."

      - alert: RiffleShardDown
        expr: riffle_shard_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use shard {{ $labels.shard }}"
          action: "SELECT name, problem FROM riffle.shards"

      - alert: RiffleTransactionsInDoubt
        expr: riffle_transactions_in_doubt > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prepared transactions hold locks, and {{ $labels.instance }} cannot finish them"
          action: "SELECT * FROM riffle.transactions, and bring back the shard in decided_on."

      - alert: RiffleCommitOutcomeUnknown
        expr: increase(riffle_commits_in_doubt_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} were not told whether their commits went through"
          action: "Riffle finishes them by itself. Check that the application handles SQLSTATE 08007."

      - alert: RiffleSlowMerges
        expr: histogram_quantile(0.99, sum by (instance, plan, le) (rate(riffle_merge_duration_seconds_bucket{plan!="finish"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred {{ $labels.plan }} plans on {{ $labels.instance }} takes over a second"
          action: "EXPLAIN the statements with the highest mean_ms in riffle.statements."

      - alert: RiffleSlowShard
        expr: histogram_quantile(0.99, sum by (instance, shard, le) (rate(riffle_shard_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred statements on {{ $labels.instance }} waits over a second for shard {{ $labels.shard }}"
          action: "Look at that server's load and locks."

      - alert: RifflePoolExhausted
        expr: increase(riffle_pool_timeouts_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Statements on {{ $labels.instance }} got no connection to shard {{ $labels.shard }}"
          action: "Look for idle transactions in riffle.sessions, or raise pool.size."

      - alert: RiffleMemoryHigh
        expr: riffle_memory_watermark_level >= 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} stays above 70% of its memory budget, and merges a row at a time"
          action: "Look for stalled clients in riffle.sessions, or raise memory."

      - alert: RiffleMemoryRefusals
        expr: increase(riffle_memory_refusals_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Statements on {{ $labels.instance }} failed for lack of memory"
          action: "Look for stalled clients in riffle.sessions, or raise memory."

      - alert: RiffleInvalidCursors
        expr: sum by (instance, reason) (rate(riffle_cursor_rejections_total{reason!="expired"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rejecting cursors as {{ $labels.reason }}"
          action: "Pass one to riffle_describe_cursor(). An application may have changed its ORDER BY."

      - alert: RiffleFeedLag
        expr: riffle_feed_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The change feed of shard {{ $labels.shard }} is over a minute behind"
          action: "Read that Riffle's log."
