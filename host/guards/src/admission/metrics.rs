//! Metrics from the `cluster` section of the status report.

use weir_base::metrics::Metrics;

use super::status::ClusterStatus;

/// Adds the samples.
pub fn collect(cluster: &ClusterStatus, metrics: &mut Metrics) {
    let mut gauge = |name, help, value: Option<f64>| metrics.gauge(name, help, &[], value);
    let count = |count: usize| Some(count as f64);
    let help = "KV buckets in the cluster, reservations included.";
    gauge("weir_kv_leader_replicas", help, Some(cluster.kv_leader_replica_count as f64));
    let help = "KV buckets that the cluster can hold, or -1 with no limit.";
    gauge(
        "weir_kv_leader_replica_capacity",
        help,
        cluster.kv_leader_replica_capacity.map(|capacity| capacity as f64),
    );
    let help = "KV buckets that are reserved, and not shown by Fluss.";
    gauge("weir_kv_leader_replica_reserved", help, Some(cluster.reserved as f64));
    gauge("weir_cluster_servers", "Live servers.", count(cluster.live_servers));
    let help = "Live servers that report their memory.";
    gauge("weir_cluster_servers_with_memory", help, count(cluster.servers_with_memory));
    let help = "Live servers that refuse client writes.";
    gauge("weir_cluster_servers_locked", help, count(cluster.servers_locked));
    let help = "The memory that this host advertises.";
    gauge(
        "weir_advertised_memory_bytes",
        help,
        cluster.resources.memory_bytes.map(|bytes| bytes as f64),
    );
    let help = "The processor cores that this host advertises.";
    gauge("weir_advertised_cpu_cores", help, cluster.resources.cpu_cores);
    if let Some(zookeeper) = &cluster.zookeeper {
        let help = "Whether the view of the cluster is from before ZooKeeper went out of reach.";
        gauge("weir_cluster_stale", help, Some(cluster.stale.into()));
        gauge("weir_cluster_hosts", "Registered Weir hosts.", count(zookeeper.hosts));
        let help = "Server ids that more than one host claims, up to 20.";
        gauge("weir_cluster_duplicate_ids", help, count(zookeeper.duplicate_ids.len()));
        let help = "Znodes that do not count, because they are unreadable or half made.";
        gauge("weir_cluster_znodes_passed_over", help, count(zookeeper.skipped_count));
    }
    let verdicts = &cluster.verdicts;
    for (verdict, total) in [
        ("allow", verdicts.allowed),
        ("reject", verdicts.rejected),
        ("unavailable", verdicts.unavailable),
    ] {
        let labels = [("verdict", verdict)];
        metrics.counter("weir_admissions_total", "Verdicts on creates.", &labels, total);
    }
    let help = "KV creates that were allowed with no reservation, while the limit was off.";
    metrics.counter("weir_admissions_uncounted_total", help, &[], verdicts.uncounted);
}
