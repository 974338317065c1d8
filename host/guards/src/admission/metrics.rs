//! Metrics from the `cluster` section of the status report.

use weir_base::metrics::Metrics;

use super::status::ClusterStatus;

/// Adds the samples.
pub fn collect(cluster: &ClusterStatus, metrics: &mut Metrics) {
    let help = "KV buckets in the cluster, reservations included.";
    metrics.gauge("weir_kv_leader_replicas", help, &[], cluster.kv_leader_replica_count);
    let help = "KV buckets that the cluster can hold, or -1 with no limit.";
    let capacity = cluster.kv_leader_replica_capacity;
    metrics.gauge("weir_kv_leader_replica_capacity", help, &[], capacity);
    let help = "KV buckets that are reserved, and not shown by Fluss.";
    metrics.gauge("weir_kv_leader_replica_reserved", help, &[], cluster.reserved);
    metrics.gauge("weir_cluster_servers", "Live servers.", &[], cluster.live_servers);
    let help = "Live servers that report their memory.";
    metrics.gauge("weir_cluster_servers_with_memory", help, &[], cluster.servers_with_memory);
    let help = "Live servers that refuse client writes.";
    metrics.gauge("weir_cluster_servers_locked", help, &[], cluster.servers_locked);
    let help = "The memory that this host advertises.";
    metrics.gauge("weir_advertised_memory_bytes", help, &[], cluster.resources.memory_bytes);
    let help = "The processor cores that this host advertises.";
    metrics.gauge("weir_advertised_cpu_cores", help, &[], cluster.resources.cpu_cores);
    if let Some(zookeeper) = &cluster.zookeeper {
        let help = "Whether the view of the cluster is from before ZooKeeper became unreachable.";
        metrics.gauge("weir_cluster_stale", help, &[], cluster.stale);
        let help =
            "Whether ZooKeeper came back empty or from an older copy, until it is recovered.";
        metrics.gauge("weir_cluster_data_lost", help, &[], zookeeper.loss.is_some());
        metrics.gauge("weir_cluster_hosts", "Registered Weir hosts.", &[], zookeeper.hosts);
        let help = "Server ids that more than one host claims, up to 20.";
        metrics.gauge("weir_cluster_duplicate_ids", help, &[], zookeeper.duplicate_ids.len());
        let help = "Znodes that do not count, because they are unreadable or incomplete.";
        metrics.gauge("weir_cluster_znodes_passed_over", help, &[], zookeeper.skipped_count);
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
