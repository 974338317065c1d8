//! Metrics from the `cluster` section of the status report.

use weir_base::metrics::Metrics;

use super::status::ClusterStatus;

/// Adds the samples.
pub fn collect(cluster: &ClusterStatus, metrics: &mut Metrics) {
    let mut gauge = |name, help, value: Option<f64>| metrics.gauge(name, help, &[], value);
    let count = |count: usize| Some(count as f64);
    gauge(
        "weir_kv_leader_replicas",
        "KV buckets in the cluster, reservations included.",
        Some(cluster.kv_leader_replica_count as f64),
    );
    gauge(
        "weir_kv_leader_replica_capacity",
        "KV buckets that the cluster can hold, or -1 with no limit.",
        cluster.kv_leader_replica_capacity.map(|capacity| capacity as f64),
    );
    gauge(
        "weir_kv_leader_replica_reserved",
        "KV buckets that are reserved, and not shown by Fluss.",
        Some(cluster.reserved as f64),
    );
    gauge("weir_cluster_servers", "Live servers.", count(cluster.live_servers));
    gauge(
        "weir_cluster_servers_with_memory",
        "Live servers that report their memory.",
        count(cluster.servers_with_memory),
    );
    gauge(
        "weir_cluster_servers_locked",
        "Live servers that refuse client writes.",
        count(cluster.servers_locked),
    );
    gauge(
        "weir_advertised_memory_bytes",
        "The memory that this host advertises.",
        cluster.resources.memory_bytes.map(|bytes| bytes as f64),
    );
    gauge(
        "weir_advertised_cpu_cores",
        "The processor cores that this host advertises.",
        cluster.resources.cpu_cores,
    );
    if let Some(zookeeper) = &cluster.zookeeper {
        gauge(
            "weir_cluster_stale",
            "Whether the view of the cluster is from before ZooKeeper went out of reach.",
            Some(cluster.stale.into()),
        );
        gauge("weir_cluster_hosts", "Registered Weir hosts.", count(zookeeper.hosts));
        gauge(
            "weir_cluster_duplicate_ids",
            "Server ids that more than one host claims, up to 20.",
            count(zookeeper.duplicate_ids.len()),
        );
        gauge(
            "weir_cluster_znodes_passed_over",
            "Znodes that do not count, because they are unreadable or half made.",
            count(zookeeper.passed_over_count),
        );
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
    metrics.counter(
        "weir_admissions_uncounted_total",
        "KV creates that were allowed with no reservation, while the limit was off.",
        &[],
        verdicts.uncounted,
    );
}
