# Run with `promtool test rules alerts.test.yaml`. Each series turns bad in minute 10: its alert
# must be silent until it has waited, and fire then.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="weir",instance="a"}
        values: 1x9 0x60
    alert_rule_test:
      - { alertname: WeirDown, eval_time: 11m }
      - alertname: WeirDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", job: "weir" }
            exp_annotations:
              summary: >-
                Weir on a does not answer. Its last write verdicts hold for a while, and then
                writes go unguarded.

  - interval: 1m
    input_series:
      - series: weir_disk_write_locked{instance="a"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirWritesLocked, eval_time: 10m }
      - alertname: WeirWritesLocked
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a" }
            exp_annotations:
              summary: >-
                a refuses client writes. Free space, or add a disk.

  # Protection is off on a, a custom policy lets b pass its limit, and c is locked.
  - interval: 1m
    input_series:
      - series: weir_disk_usage_ratio{instance="a"}
        values: 0.9x9 0.96x60
      - series: weir_disk_write_limit_ratio{instance="a"}
        values: 1x70
      - series: weir_headroom_health{instance="b",kind="disk",name="/data"}
        values: 2x9 3x60
      - series: weir_headroom_health{instance="c",kind="disk",name="/data"}
        values: 3x70
      - series: weir_disk_write_locked{instance="c"}
        values: 1x70
    alert_rule_test:
      - { alertname: WeirDiskFullAndNotLocked, eval_time: 10m }
      - alertname: WeirDiskFullAndNotLocked
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a" }
            exp_annotations:
              summary: >-
                A disk of a is at its limit or nearly full, and writes still pass. Free space, and
                turn its protection back on.
          - exp_labels: { severity: "critical", instance: "b" }
            exp_annotations:
              summary: >-
                A disk of b is at its limit or nearly full, and writes still pass. Free space, and
                turn its protection back on.

  - interval: 1m
    input_series:
      - series: weir_disk_lock_advisory{instance="a"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirLockStopsNothing, eval_time: 14m }
      - alertname: WeirLockStopsNothing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a" }
            exp_annotations:
              summary: >-
                No server on a is asking Weir, so its lock stops no write.

  - interval: 1m
    input_series:
      - series: weir_agent_paused_seconds{instance="a",agent="kafka broker 1"}
        values: 0x9 30+60x5
      - series: weir_agent_paused_seconds{instance="b",agent="fluss tablet-server 1"}
        values: 0x9 30+60x5
    alert_rule_test:
      - { alertname: WeirProducersAboutToFail, eval_time: 10m }
      - alertname: WeirProducersAboutToFail
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a", agent: "kafka broker 1" }
            exp_annotations:
              summary: >-
                Producers on a are paused, and their sends fail after delivery.timeout.ms. Free
                space now.

  - interval: 1m
    input_series:
      - series: weir_volume_stale{instance="a",dir="/data"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirVolumeUnseen, eval_time: 14m }
      - alertname: WeirVolumeUnseen
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", dir: "/data" }
            exp_annotations:
              summary: >-
                /data on a is missing or hangs.

  - interval: 1m
    input_series:
      - series: weir_headroom_health{instance="a",kind="znode",name="/big"}
        values: 1x9 2x60
    alert_rule_test:
      - { alertname: WeirLimitNear, eval_time: 19m }
      - alertname: WeirLimitNear
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", kind: "znode", name: "/big" }
            exp_annotations:
              summary: >-
                The znode /big on a is near its limit.

  - interval: 1m
    input_series:
      - series: weir_headroom_health{instance="a",kind="znode",name="/big"}
        values: 2x9 3x60
      # A full disk has an alert of its own.
      - series: weir_headroom_health{instance="a",kind="disk",name="/data"}
        values: 3x70
    alert_rule_test:
      - { alertname: WeirLimitReached, eval_time: 10m }
      - alertname: WeirLimitReached
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a", kind: "znode", name: "/big" }
            exp_annotations:
              summary: >-
                The znode /big on a is at its limit.

  - interval: 1m
    input_series:
      - series: weir_headroom_time_to_limit_seconds{instance="a",kind="disk",name="/data"}
        values: 3600x9 3599x60
    alert_rule_test:
      - { alertname: WeirLimitWithinTheHour, eval_time: 19m }
      - alertname: WeirLimitWithinTheHour
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", kind: "disk", name: "/data" }
            exp_annotations:
              summary: >-
                The disk /data on a meets its limit within the hour.

  - interval: 1m
    input_series:
      - series: weir_policy_error{instance="a",decision="write"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirPolicyFailing, eval_time: 14m }
      - alertname: WeirPolicyFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", decision: "write" }
            exp_annotations:
              summary: >-
                The write policy on a is out of service, or faults.

  - interval: 1m
    input_series:
      - series: weir_cluster_stale{instance="a"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirClusterViewStale, eval_time: 11m }
      - alertname: WeirClusterViewStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a" }
            exp_annotations:
              summary: >-
                a has lost ZooKeeper, or ZooKeeper has lost data. While the replica limit is on, it
                refuses new KV tables.

  - interval: 1m
    input_series:
      - series: weir_laketable_stalled{instance="a",table="7"}
        values: 0x9 1x60
      # Two hosts can see the same table.
      - series: weir_laketable_stalled{instance="b",table="7"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirLakeSnapshotsStalled, eval_time: 24m }
      - alertname: WeirLakeSnapshotsStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: "warning", table: "7" }
            exp_annotations:
              summary: >-
                The readable snapshot of table 7 has stopped advancing, so its znode grows.

  - interval: 1m
    input_series:
      - series: weir_proxy_writes_total{instance="a",outcome="refused"}
        values: 5x9 6x60
    alert_rule_test:
      - { alertname: WeirProxyRefusesWrites, eval_time: 9m }
      - alertname: WeirProxyRefusesWrites
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: "critical", instance: "a", outcome: "refused" }
            exp_annotations:
              summary: >-
                The proxy on a refuses writes that ZooKeeper could not take.

  - interval: 1m
    input_series:
      - series: weir_proxy_route_up{instance="a",member="zk-1:2181"}
        values: 1x9 0x60
    alert_rule_test:
      - { alertname: WeirProxyRouteDown, eval_time: 14m }
      - alertname: WeirProxyRouteDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", member: "zk-1:2181" }
            exp_annotations:
              summary: >-
                The proxy on a cannot reach zk-1:2181.

  - interval: 1m
    input_series:
      - series: weir_proxy_config_reads_total{instance="a"}
        values: 0x9 1x60
    alert_rule_test:
      - { alertname: WeirProxyMayBeBypassed, eval_time: 9m }
      - alertname: WeirProxyMayBeBypassed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a" }
            exp_annotations:
              summary: >-
                A client of the proxy on a tracks the ensemble. Set
                zookeeper.client.ensemble-tracker to false.

  - interval: 1m
    input_series:
      - series: weir_alerts{instance="a",source="state"}
        values: _x10 1x60
    alert_rule_test:
      - { alertname: WeirNeedsAttention, eval_time: 24m }
      - alertname: WeirNeedsAttention
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: "warning", instance: "a", source: "state" }
            exp_annotations:
              summary: >-
                The status of a has an alert about state.
