# Prometheus alert rules. Each fires once for a cluster, and its `where` lists up to ten places.
#
# They expect the scrape job to be named weir. If it scrapes several clusters, give each target a
# `cluster` label. Change the start of each runbook_url to where your team reads the manual.
groups:
  - name: weir
    rules:
      - alert: WeirWritesLocked
        expr: count by (cluster) (weir_disk_write_locked == 1 unless weir_disk_lock_advisory == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            Client writes are refused on {{ $value }} of the hosts. Free space, or add a disk.
          where: >-
            {{ range printf `topk(10, weir_disk_write_locked{cluster=%q} == 1)`
            $labels.cluster | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirwriteslocked

      - alert: WeirProducersAboutToFail
        expr: count by (cluster, kind) (weir_alerts_by_kind{kind="producers_paused"})
        labels: { severity: critical }
        annotations:
          summary: >-
            Producers are paused on {{ $value }} of the brokers, and their sends will soon fail.
            Free space now.
          where: &hosts-with-that-kind >-
            {{ range printf `topk(10, weir_alerts_by_kind{cluster=%q, kind=%q})`
            $labels.cluster $labels.kind | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirproducersabouttofail

      - alert: WeirLockStopsNothing
        expr: count by (cluster, kind) (weir_alerts_by_kind{kind=~"lock_advisory|lock_ineffective"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: >-
            A lock does not stop the writes on {{ $value }} of the hosts.
          where: *hosts-with-that-kind
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirlockstopsnothing

      - alert: WeirDiskFullAndNotLocked
        expr: |-
          count by (cluster) (
            max by (cluster, instance) (
              weir_headroom_health{kind=~"disk|inodes"} == 3
              or weir_disk_usage_ratio >= 0.95 and weir_disk_write_limit_ratio == 1
            ) unless on (cluster, instance) weir_disk_write_locked == 1
          )
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            A disk is at its limit or nearly full on {{ $value }} of the hosts, and writes still
            pass.
          where: >-
            {{ range printf `topk(10, weir_disk_usage_ratio{cluster=%q} and weir_disk_write_locked == 0 and on (cluster,
            instance) (weir_headroom_health{kind=~"disk|inodes"} == 3 or weir_disk_usage_ratio >= 0.95))`
            $labels.cluster | query }}{{ .Labels.instance }} at {{ .Value | humanizePercentage }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirdiskfullandnotlocked

      - alert: WeirLimitReached
        # Disks, and the writes that a proxy refuses, have rules of their own.
        expr: |-
          count by (cluster, kind) (
            weir_headroom_health{kind!~"disk|inodes"} == 3 unless (
              weir_headroom_health{kind="znode-write"}
              and on (cluster, instance) weir_proxy_enforcing == 1
            )
          )
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: >-
            A limit of the kind {{ $labels.kind }} is reached.
          where: >-
            {{ range printf `topk(10, weir_headroom_health{cluster=%q, kind=%q} == 3)`
            $labels.cluster $labels.kind | query }}{{ .Labels.name }} on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirlimitreached

      - alert: WeirProxyRefusesWrites
        expr: sum by (cluster) (increase(weir_proxy_writes_total{outcome="refused"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The proxy refuses writes that ZooKeeper could not take.
          where: >-
            {{ range printf `topk(10, weir_proxy_path_findings_total{cluster=%q, outcome="refused"})`
            $labels.cluster | query }}{{ .Labels.path }} on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirproxyrefuseswrites

      - alert: WeirDown
        # Each host is timed by itself, so that a rolling restart is no alert.
        expr: count by (cluster) (max_over_time(up{job="weir"}[2m]) == 0)
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: >-
            Weir does not answer on {{ $value }} of the hosts. Its last verdicts hold for 5
            minutes, and then writes go unguarded.
          where: >-
            {{ range printf `topk(10, up{job="weir", cluster=%q} == 0)`
            $labels.cluster | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirdown

      - alert: WeirAgentMissing
        expr: |-
          count by (cluster) (
            weir_agent_report_age_seconds > 300 or weir_alerts_by_kind{kind="agent_missing"}
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            No agent enforces the verdicts on {{ $value }} of the servers.
          where: >-
            {{ range printf `topk(10, weir_alerts_by_kind{cluster=%q, kind=~"agent_missing|agent_quiet"})`
            $labels.cluster | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weiragentmissing

      - alert: WeirProtectionOff
        expr: |-
          count by (cluster, kind) (weir_alerts_by_kind{kind=~"protection_off|replica_limit_off"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            A limit is turned off on {{ $value }} of the hosts.
          where: *hosts-with-that-kind
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirprotectionoff

      - alert: WeirOverrideLeftOn
        expr: |-
          count by (cluster) (
            weir_disk_override == 1 or weir_policy_overridden == 1
            or weir_setting_overridden{key!="weir.resources.pid"}
          )
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: A lock, an unlock, a policy's rollback or a local setting has been left in force.
          where: >-
            {{ range printf `topk(10, {__name__=~"weir_disk_override|weir_(policy|setting)_overridden",
            cluster=%q, key!="weir.resources.pid"} == 1)`
            $labels.cluster | query }}{{ .Labels.kind }}{{ .Labels.decision }}{{ .Labels.key }}
            on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weiroverridelefton

      - alert: WeirPolicyDrift
        # Hosts that do not see each other cannot tell, so their modules are compared here.
        expr: |-
          count by (cluster) (
            weir_alerts_by_kind{kind="drift"} or (
              count by (cluster, decision, sha256) (weir_policy_info{source="file"})
              < on (cluster, decision) group_left count by (cluster, decision) (weir_policy_info)
              unless on (cluster) weir_fleet_hosts
            )
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Hosts differ in a policy or a setting, so they decide differently.
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirpolicydrift

      - alert: WeirPolicyFailing
        expr: count by (cluster, decision) (weir_policy_error == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            The {{ $labels.decision }} policy is out of service or faults on {{ $value }} of the
            hosts.
          where: >-
            {{ range printf `topk(10, weir_policy_error{cluster=%q, decision=%q} == 1)`
            $labels.cluster $labels.decision | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirpolicyfailing

      - alert: WeirVolumeUnseen
        expr: count by (cluster) (weir_volume_stale == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A data folder is missing or hangs, so its disk is not guarded.
          where: >-
            {{ range printf `topk(10, weir_volume_stale{cluster=%q} == 1)`
            $labels.cluster | query }}{{ .Labels.dir }} on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirvolumeunseen

      - alert: WeirLimitNear
        # The other causes of a warning, such as a stalled table, have rules of their own.
        expr: |-
          count by (cluster, kind) (weir_headroom_used_ratio >= 0.8 < 1 and weir_headroom_health == 2)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            A limit of the kind {{ $labels.kind }} is near.
          where: >-
            {{ range printf `topk(10, weir_headroom_used_ratio{cluster=%q, kind=%q} >= 0.8 < 1 and weir_headroom_health == 2)`
            $labels.cluster $labels.kind | query }}{{ .Labels.name }} on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirlimitnear

      - alert: WeirLimitWithinTheHour
        # A forecast ends soon after the growth does, so this bridges the gaps between bursts.
        expr: |-
          count by (cluster, kind) (min_over_time(weir_headroom_time_to_limit_seconds[4m]) > 0 < 3600)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            A limit of the kind {{ $labels.kind }} will be reached within the hour.
          where: >-
            {{ range printf `topk(10, min_over_time(weir_headroom_time_to_limit_seconds{cluster=%q, kind=%q}[4m]) > 0 < 3600)`
            $labels.cluster $labels.kind | query }}{{ .Labels.name }} on {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirlimitwithinthehour

      - alert: WeirClusterViewStale
        expr: count by (cluster) (weir_cluster_stale == 1)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: >-
            ZooKeeper is out of reach or has lost data, as {{ $value }} of the hosts see it. While
            the replica limit is on, they refuse new KV tables.
          where: >-
            {{ range printf `topk(10, weir_cluster_stale{cluster=%q} == 1)`
            $labels.cluster | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirclusterviewstale

      - alert: WeirNoKeeperLeading
        # A host that is down counts as it was last seen.
        expr: |-
          max by (cluster) (last_over_time(weir_retention_enforcing[1d])) == 1
          unless on (cluster) weir_retention_leader == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Hosts are set to trim lake tables, and none does, so their znodes can fill up.
          where: >-
            {{ range printf `topk(10, last_over_time(weir_retention_enforcing{cluster=%q}[1d]) == 1)`
            $labels.cluster | query }}{{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirnokeeperleading

      - alert: WeirLakeSnapshotsStalled
        expr: max by (cluster) (weir_retention_stalled_tables) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            The readable snapshot has stopped advancing in {{ $value }} of the lake tables, so
            their znodes grow.
          where: >-
            {{ range printf `topk(10, weir_laketable_stalled{cluster=%q} == 1)`
            $labels.cluster | query }}table {{ .Labels.table }}, read by {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirlakesnapshotsstalled

      - alert: WeirProxyRouteDown
        expr: count by (cluster) (weir_proxy_route_up == 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The proxy cannot reach a member of ZooKeeper.
          where: >-
            {{ range printf `topk(10, weir_proxy_route_up{cluster=%q} == 0)`
            $labels.cluster | query }}{{ .Labels.member }} from {{ .Labels.instance }}; {{ end }}
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirproxyroutedown

      - alert: WeirProxyMayBeBypassed
        expr: count by (cluster, kind) (weir_alerts_by_kind{kind="proxy_bypassed"})
        labels: { severity: warning }
        annotations:
          summary: A client of the proxy tracks the ensemble or speaks TLS, and so can go unguarded.
          where: *hosts-with-that-kind
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirproxymaybebypassed

      - alert: WeirNeedsAttention
        # What no rule above covers.
        expr: |-
          count by (cluster, kind) (
            weir_alerts_by_kind{
              kind!~"producers_paused|lock_advisory|lock_ineffective|metadata_log_full|unlocked",
              kind!~"agent_missing|agent_quiet|protection_off|replica_limit_off|drift|commit_large",
              kind!~"policy_failing|volume_unseen|cluster_stale|route_down|proxy_bypassed",
              kind!~"table_stalled|table_near_limit|more_table_alerts"
            } unless (
              weir_alerts_by_kind{kind="writes_locked"}
              and on (cluster, instance) weir_disk_write_locked == 1
              or weir_alerts_by_kind{kind="keeper_failing"}
              and on (cluster) ALERTS{alertname="WeirNoKeeperLeading"}
              or weir_alerts_by_kind{kind="checkpoint_large"}
              and on (cluster) ALERTS{alertname=~"WeirLimit.*", kind="checkpoint"}
            )
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            Status has an alert of the kind {{ $labels.kind }} on {{ $value }} of the hosts.
          where: *hosts-with-that-kind
          runbook_url: file:///usr/share/doc/weir/docs/runbook.md#weirneedsattention
