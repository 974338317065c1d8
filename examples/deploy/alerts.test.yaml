# For `promtool test rules`: how long the rules wait, and what must not fire them. That each one fires
# on the metrics of real hosts is tested with a real Prometheus.
rule_files: [alerts.yaml]
tests:
  # Locked hosts are one alert for each cluster, and a short lock is none.
  - interval: 1m
    input_series:
      - { series: 'weir_disk_write_locked{cluster="a", instance="1"}', values: 0 1 0 1x10 }
      - { series: 'weir_disk_write_locked{cluster="a", instance="2"}', values: 0 0 0 1x10 }
      - { series: 'weir_disk_write_locked{cluster="b", instance="1"}', values: 0x5 1x10 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="WeirWritesLocked"}', value: 1 }
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="WeirWritesLocked"}', value: 2 }

  # In a rolling restart some host is always away, and none for long.
  - interval: 1m
    input_series:
      - { series: 'up{job="weir", instance="1"}', values: 1 0 0 1x10 }
      - { series: 'up{job="weir", instance="2"}', values: 1 1 1 0 0 1x10 }
      - { series: 'up{job="weir", instance="3"}', values: 1x4 0x10 }
      - { series: 'weir_agent_report_age_seconds{instance="1"}', values: 0+60x4 0x20 }
      - { series: 'weir_agent_report_age_seconds{instance="2"}', values: 0x3 0+60x4 0x20 }
      - { series: 'weir_agent_report_age_seconds{instance="3"}', values: 0x7 0+60x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - { labels: '{alertname="WeirDown"}', value: 1 }
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - { labels: '{alertname="WeirDown"}', value: 1 }
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - { labels: '{alertname="WeirAgentMissing"}', value: 1 }

  # The only keeper dies, in a cluster where another host observes.
  - interval: 1m
    input_series:
      - { series: 'weir_retention_enforcing{instance="1"}', values: 1x5 stale }
      - { series: 'weir_retention_leader{instance="1"}', values: 1x5 stale }
      - { series: 'weir_retention_enforcing{instance="2"}', values: 0x30 }
      - { series: 'weir_retention_leader{instance="2"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirNoKeeperLeading"}', value: 1 }

  # The keeper is set to observe.
  - interval: 1m
    input_series:
      - { series: 'weir_retention_enforcing{instance="1"}', values: 1x5 0x30 }
      - { series: 'weir_retention_leader{instance="1"}', values: 1x5 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  # An unlock of two hours is no alert, and neither is a server's process id.
  - interval: 5m
    input_series:
      - { series: 'weir_disk_override{instance="1", kind="unlock"}', values: 1x24 0x10 1x60 }
      - { series: 'weir_setting_overridden{instance="1", key="weir.resources.pid"}', values: 1x100 }
    promql_expr_test:
      - expr: *firing
        eval_time: 270m
        exp_samples: []
      - expr: *firing
        eval_time: 430m
        exp_samples:
          - { labels: '{alertname="WeirOverrideLeftOn"}', value: 1 }

  # A disk with protection off is a warning at any usage, and is not near its limit.
  - interval: 1m
    input_series:
      - { series: 'weir_alerts_by_kind{instance="1", kind="protection_off"}', values: 1x30 }
      - { series: 'weir_headroom_health{instance="1", kind="disk"}', values: 2x30 }
      - { series: 'weir_headroom_used_ratio{instance="1", kind="disk"}', values: 0.3x30 }
      - { series: 'weir_disk_write_limit_ratio{instance="1"}', values: 1x30 }
      - { series: 'weir_disk_usage_ratio{instance="1"}', values: 0.3x20 0.96x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirProtectionOff"}', value: 1 }
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="WeirProtectionOff"}', value: 1 }
          - { labels: '{alertname="WeirDiskFullAndNotLocked"}', value: 1 }

  # A disk that grows in bursts has a forecast only now and then.
  - interval: 1m
    input_series:
      - { series: 'weir_headroom_time_to_limit_seconds{instance="1", kind="disk"}', values: 900 stale _ 900 stale _ 900 stale _ 900 stale _ 900 stale _ 900 stale _ }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{alertname="WeirLimitWithinTheHour"}', value: 1 }

  # A lock for inodes, on a disk that is past its limit too, is one alert.
  - interval: 1m
    input_series:
      - { series: 'weir_disk_write_locked{instance="1"}', values: 1x30 }
      - { series: 'weir_alerts_by_kind{instance="1", kind="writes_locked"}', values: 1x30 }
      - { series: 'weir_headroom_health{instance="1", kind="inodes"}', values: 3x30 }
      - { series: 'weir_headroom_time_to_limit_seconds{instance="1", kind="disk"}', values: 0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirWritesLocked"}', value: 1 }

  # So is a lock that nothing obeys.
  - interval: 1m
    input_series:
      - { series: 'weir_disk_write_locked{instance="1"}', values: 1x30 }
      - { series: 'weir_disk_lock_advisory{instance="1"}', values: 1x30 }
      - { series: 'weir_alerts_by_kind{instance="1", kind="writes_locked"}', values: 1x30 }
      - { series: 'weir_alerts_by_kind{instance="1", kind="lock_advisory"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirLockStopsNothing"}', value: 1 }

  # A class other than `client` is refused.
  - interval: 1m
    input_series:
      - { series: 'weir_disk_write_locked{instance="1"}', values: 0x30 }
      - { series: 'weir_alerts_by_kind{instance="1", kind="writes_locked"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirNeedsAttention"}', value: 1 }

  # The proxy refuses a write for a while, and then no more.
  - interval: 1m
    input_series:
      - { series: 'weir_proxy_enforcing{instance="1"}', values: 1x30 }
      - { series: 'weir_proxy_writes_total{instance="1", outcome="refused"}', values: 0+1x5 5x30 }
      - { series: 'weir_headroom_health{instance="1", kind="znode-write"}', values: 3x9 2x20 }
      - { series: 'weir_headroom_used_ratio{instance="1", kind="znode-write"}', values: 1.2x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="WeirProxyRefusesWrites"}', value: 1 }
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  # The only keeper cannot write its archive.
  - interval: 1m
    input_series:
      - { series: 'weir_retention_enforcing{instance="1"}', values: 1x30 }
      - { series: 'weir_retention_leader{instance="1"}', values: 0x30 }
      - { series: 'weir_alerts_by_kind{instance="1", kind="keeper_failing"}', values: 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WeirNoKeeperLeading"}', value: 1 }

  # A checkpoint grows for long, and then is too large.
  - interval: 1m
    input_series:
      - { series: 'weir_alerts_by_kind{instance="1", kind="checkpoint_large"}', values: 1x30 }
      - { series: 'weir_headroom_health{instance="1", kind="checkpoint"}', values: 2x20 3x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - { labels: '{alertname="WeirNeedsAttention"}', value: 1 }
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="WeirLimitReached"}', value: 1 }

  # Hosts that do not see each other have different built-in policies, and then one has a file.
  - interval: 1m
    input_series:
      - { series: 'weir_policy_info{instance="1", decision="write", source="builtin", sha256="a"}', values: 1x40 }
      - { series: 'weir_policy_info{instance="2", decision="write", source="builtin", sha256="b"}', values: 1x19 stale }
      - { series: 'weir_policy_info{instance="2", decision="write", source="file", sha256="c"}', values: _x20 1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples: []
      - expr: *firing
        eval_time: 38m
        exp_samples:
          - { labels: '{alertname="WeirPolicyDrift"}', value: 1 }
