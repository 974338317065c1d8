# Prometheus alert rules. They expect Weir's scrape job to be named weir.
# `weir status` on the instance gives the details of each.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: >-
            Weir on {{ $labels.instance }} does not answer. Its last write verdicts hold for a
            while, and then writes go unguarded.

      - alert: WeirWritesLocked
        expr: weir_disk_write_locked == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            {{ $labels.instance }} refuses client writes. Free space, or add a disk.

      - alert: WeirDiskFullAndNotLocked
        expr: >-
          max by (instance) (
            weir_headroom_health{kind="disk"} == 3
            or weir_disk_usage_ratio >= 0.95 and weir_disk_write_limit_ratio == 1
          ) unless on (instance) weir_disk_write_locked == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            A disk of {{ $labels.instance }} is at its limit or nearly full, and writes still pass.
            Free space, and turn its protection back on.

      - alert: WeirLockStopsNothing
        expr: weir_disk_lock_advisory == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: >-
            No server on {{ $labels.instance }} is asking Weir, so its lock stops no write.

      - alert: WeirProducersAboutToFail
        expr: weir_agent_paused_seconds{agent=~"kafka .*"} > 60
        labels: { severity: critical }
        annotations:
          summary: >-
            Producers on {{ $labels.instance }} are paused, and their sends fail after
            delivery.timeout.ms. Free space now.

      - alert: WeirVolumeUnseen
        expr: weir_volume_stale == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.dir }} on {{ $labels.instance }} is missing or hangs.

      - alert: WeirLimitNear
        expr: weir_headroom_health == 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            The {{ $labels.kind }} {{ $labels.name }} on {{ $labels.instance }} is near its limit.

      - alert: WeirLimitReached
        expr: weir_headroom_health{kind!="disk"} == 3
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            The {{ $labels.kind }} {{ $labels.name }} on {{ $labels.instance }} is at its limit.

      - alert: WeirLimitWithinTheHour
        # A forecast ends soon after the growth does, so this bridges the gaps between bursts.
        expr: min_over_time(weir_headroom_time_to_limit_seconds[4m]) < 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            The {{ $labels.kind }} {{ $labels.name }} on {{ $labels.instance }} meets its limit
            within the hour.

      - alert: WeirPolicyFailing
        expr: weir_policy_error == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            The {{ $labels.decision }} policy on {{ $labels.instance }} is out of service, or
            faults.

      - alert: WeirClusterViewStale
        expr: weir_cluster_stale == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.instance }} has lost ZooKeeper, or ZooKeeper has lost data. While the replica
            limit is on, it refuses new KV tables.

      - alert: WeirLakeSnapshotsStalled
        expr: max by (table) (weir_laketable_stalled) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            The readable snapshot of table {{ $labels.table }} has stopped advancing, so its znode
            grows.

      - alert: WeirProxyRefusesWrites
        expr: increase(weir_proxy_writes_total{outcome="refused"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: >-
            The proxy on {{ $labels.instance }} refuses writes that ZooKeeper could not take.

      - alert: WeirProxyRouteDown
        expr: weir_proxy_route_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            The proxy on {{ $labels.instance }} cannot reach {{ $labels.member }}.

      - alert: WeirProxyMayBeBypassed
        expr: increase(weir_proxy_config_reads_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: >-
            A client of the proxy on {{ $labels.instance }} tracks the ensemble. Set
            zookeeper.client.ensemble-tracker to false.

      - alert: WeirNeedsAttention
        expr: weir_alerts > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            The status of {{ $labels.instance }} has an alert about {{ $labels.source }}.
