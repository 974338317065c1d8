//! Metrics from the `cluster` section of the status report.

use weir_base::metrics::Metrics;

use super::status::ClusterStatus;

weir_base::metrics! {
    /// KV buckets in the cluster, reservations included.
    REPLICAS: Gauge = "weir_kv_leader_replicas" [];
    /// What the cluster can hold, or -1 with no limit.
    CAPACITY: Gauge = "weir_kv_leader_replica_capacity" [];
    /// Buckets that are reserved, and that Fluss does not show yet.
    RESERVED: Gauge = "weir_kv_leader_replica_reserved" [];
    /// Creates: `allow`, `reject` or `unavailable`.
    ADMISSIONS: Counter = "weir_admissions_total" ["verdict"];
    /// KV creates that were allowed with no reservation, while the limit was off.
    UNCOUNTED: Counter = "weir_admissions_uncounted_total" [];
    /// The memory that this host advertises.
    MEMORY: Gauge = "weir_advertised_memory_bytes" [];
    /// The processor cores that it advertises.
    CORES: Gauge = "weir_advertised_cpu_cores" [];
    /// Live servers.
    SERVERS: Gauge = "weir_cluster_servers" [];
    /// Those that report their memory.
    SERVERS_WITH_MEMORY: Gauge = "weir_cluster_servers_with_memory" [];
    /// Those that refuse client writes.
    SERVERS_LOCKED: Gauge = "weir_cluster_servers_locked" [];
    /// Registered Weir hosts.
    HOSTS: Gauge = "weir_cluster_hosts" [];
    /// 1 while ZooKeeper is out of reach, or no host has a count yet.
    STALE: Gauge = "weir_cluster_stale" [];
    /// 1 from when ZooKeeper comes back empty or from an older copy, until it is recovered.
    DATA_LOST: Gauge = "weir_cluster_data_lost" [];
    /// Server ids that several hosts claim, up to 20.
    DUPLICATE_IDS: Gauge = "weir_cluster_duplicate_ids" [];
    /// Znodes that are unreadable or incomplete.
    SKIPPED: Gauge = "weir_cluster_znodes_passed_over" [];
}

/// Adds the samples.
pub fn collect(cluster: &ClusterStatus, metrics: &mut Metrics) {
    metrics.add(&REPLICAS, [], cluster.kv_leader_replica_count);
    metrics.add(&CAPACITY, [], cluster.kv_leader_replica_capacity);
    metrics.add(&RESERVED, [], cluster.reserved);
    metrics.add(&ADMISSIONS, ["allow"], cluster.verdicts.allowed);
    metrics.add(&ADMISSIONS, ["reject"], cluster.verdicts.rejected);
    metrics.add(&ADMISSIONS, ["unavailable"], cluster.verdicts.unavailable);
    metrics.add(&UNCOUNTED, [], cluster.verdicts.uncounted);
    metrics.add(&MEMORY, [], cluster.resources.memory_bytes);
    metrics.add(&CORES, [], cluster.resources.cpu_cores);
    metrics.add(&SERVERS, [], cluster.live_servers);
    metrics.add(&SERVERS_WITH_MEMORY, [], cluster.servers_with_memory);
    metrics.add(&SERVERS_LOCKED, [], cluster.servers_locked);
    if let Some(zookeeper) = &cluster.zookeeper {
        metrics.add(&HOSTS, [], zookeeper.hosts);
        metrics.add(&STALE, [], cluster.stale);
        metrics.add(&DATA_LOST, [], zookeeper.loss.is_some());
        metrics.add(&DUPLICATE_IDS, [], zookeeper.duplicate_ids.len());
        metrics.add(&SKIPPED, [], zookeeper.skipped_count);
    }
}
