//! Metrics from the `proxy` section of the status report.

use weir_base::metrics::Metrics;

use crate::keys::Mode;
use crate::status::{MemoryStatus, ProxyStatus, RouteStatus};

/// Adds the proxy's samples to `metrics`.
pub fn collect(proxy: &ProxyStatus, metrics: &mut Metrics) {
    let help = "Whether the proxy refuses, rather than only observes.";
    metrics.gauge("weir_proxy_enforcing", help, &[], proxy.mode == Mode::Enforce);
    let help = "Reads of /zookeeper/config, which an ensemble tracker uses to bypass the proxy.";
    metrics.counter("weir_proxy_config_reads_total", help, &[], proxy.config_reads);
    let help = "Clients that spoke TLS to the proxy, and so went unguarded.";
    metrics.counter("weir_proxy_tls_clients_total", help, &[], proxy.tls_clients);
    let help = "Writes judged by the hard limits alone, because the policy was too slow.";
    metrics.counter("weir_proxy_policy_skips_total", help, &[], proxy.policy_skips);
    collect_memory(&proxy.memory, metrics);
    collect_verdicts(proxy, metrics);
    for route in &proxy.routes {
        collect_route(route, metrics);
    }
}

fn collect_memory(memory: &MemoryStatus, metrics: &mut Metrics) {
    let help = "Shared memory that connections hold or have reserved.";
    metrics.gauge("weir_proxy_memory_used_bytes", help, &[], memory.used_bytes);
    let help = "The memory that connections may share.";
    metrics.gauge("weir_proxy_memory_limit_bytes", help, &[], memory.limit_bytes);
    let help = "Connections that wait for memory for a large write.";
    metrics.gauge("weir_proxy_memory_waiting_connections", help, &[], memory.waiting);
}

fn collect_verdicts(proxy: &ProxyStatus, metrics: &mut Metrics) {
    let writes = &proxy.writes;
    for (outcome, count) in [
        ("allowed", writes.allowed),
        ("warned", writes.warned),
        ("exempt", writes.exempt),
        ("would_refuse", writes.would_refuse),
        ("refused", writes.refused),
    ] {
        let help = "Create, setData and multi requests, by outcome.";
        metrics.counter("weir_proxy_writes_total", help, &[("outcome", outcome)], count);
    }
    for total in &proxy.totals {
        let labels = [("reason", total.reason.name()), ("outcome", total.outcome.name())];
        let help = "Refusals and warnings.";
        metrics.counter("weir_proxy_findings_total", help, &labels, total.count);
    }
    for recent in &proxy.findings {
        let finding = &recent.finding;
        let labels = [
            ("path", finding.path.as_str()),
            ("reason", finding.reason.name()),
            ("outcome", finding.outcome.name()),
        ];
        let help = "Refusals and warnings of the most recent paths.";
        metrics.counter("weir_proxy_path_findings_total", help, &labels, recent.count);
    }
}

fn collect_route(route: &RouteStatus, metrics: &mut Metrics) {
    let listen = route.listen.to_string();
    let route_labels = [("listen", listen.as_str()), ("member", route.member.as_str())];
    let with = |label| [route_labels[0], route_labels[1], label];

    let help = "Whether the route served its last client.";
    metrics.gauge("weir_proxy_route_up", help, &route_labels, route.last_error.is_none());
    metrics.gauge("weir_proxy_connections", "Open connections.", &route_labels, route.connections);
    let help = "Whether the member is older than 3.6, so that ephemeral znodes are not limited.";
    metrics.gauge("weir_proxy_member_too_old", help, &route_labels, route.member_too_old);
    let help = "Connections accepted.";
    metrics.counter("weir_proxy_accepted_connections_total", help, &route_labels, route.accepted);

    let dropped = &route.dropped;
    for (cause, count) in [
        ("over_limit", dropped.over_limit),
        ("silent", dropped.silent),
        ("malformed", dropped.malformed),
        ("unreachable", dropped.unreachable),
        ("stalled", dropped.stalled),
    ] {
        let (help, labels) = ("Connections that the proxy ended itself.", with(("cause", cause)));
        metrics.counter("weir_proxy_dropped_connections_total", help, &labels, count);
    }
    for (from, bytes) in [("client", route.request_bytes), ("member", route.reply_bytes)] {
        metrics.counter("weir_proxy_read_bytes_total", "Bytes read.", &with(("from", from)), bytes);
    }
}
