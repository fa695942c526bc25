# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - interval: 15s
    input_series:
      - {series: 'riffle_shard_up{instance="a", shard="s0"}', values: "1 0 1x10"}
      - {series: 'riffle_shard_up{instance="a", shard="s1"}', values: "1 0x11"}
      - {series: 'riffle_pool_timeouts_total{instance="a", shard="s0"}', values: "3x60"}
      - {series: 'riffle_merge_duration_seconds_bucket{instance="a", plan="merge", le="0.1"}', values: "0+100x60"}
      - {series: 'riffle_merge_duration_seconds_bucket{instance="a", plan="merge", le="+Inf"}', values: "0+100x60"}
      - {series: 'riffle_merge_duration_seconds_bucket{instance="a", plan="offset", le="0.1"}', values: "0+90x60"}
      - {series: 'riffle_merge_duration_seconds_bucket{instance="a", plan="offset", le="4"}', values: "0+100x60"}
      - {series: 'riffle_merge_duration_seconds_bucket{instance="a", plan="offset", le="+Inf"}', values: "0+100x60"}
    alert_rule_test:
      - eval_time: 2m
        alertname: RiffleShardDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, shard: s1}
            exp_annotations: {summary: a cannot use shard s1, action: "SELECT name, problem FROM riffle.shards"}
      - eval_time: 14m
        alertname: RiffleSlowMerges
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, plan: offset}
            exp_annotations:
              summary: One in a hundred offset plans on a takes over a second
              action: EXPLAIN the statements with the highest mean_ms in riffle.statements.
      - {eval_time: 14m, alertname: RifflePoolExhausted, exp_alerts: []}
