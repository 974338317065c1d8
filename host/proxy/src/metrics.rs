//! Metrics from the `proxy` section of the status report.

use weir_base::metrics::Metrics;

use crate::keys::Mode;
use crate::status::{ProxyStatus, RecentFinding, RouteStatus};

weir_base::metrics! {
    /// 1 when it refuses, and 0 when it only observes.
    ENFORCING: Gauge = "weir_proxy_enforcing" [];
    /// Creates, setDatas and multis: `allowed`, `warned`, `exempt` (the policy rejected it in
    /// vain), `would_refuse` or `refused`.
    WRITES: Counter = "weir_proxy_writes_total" ["outcome"];
    /// Refusals and warnings.
    FINDINGS: Counter = "weir_proxy_findings_total" ["reason", "outcome"];
    /// The same for the latest 64.
    PATH_FINDINGS: Counter = "weir_proxy_path_findings_total" ["path", "reason", "outcome"];
    /// Reads of `/zookeeper/config`, which an ensemble tracker uses to bypass the proxy.
    CONFIG_READS: Counter = "weir_proxy_config_reads_total" [];
    /// Clients that spoke TLS to the proxy, and so went unguarded.
    TLS_CLIENTS: Counter = "weir_proxy_tls_clients_total" [];
    /// Writes that were judged by the hard limits alone, because the policy was too slow.
    POLICY_SKIPS: Counter = "weir_proxy_policy_skips_total" [];
    /// Shared memory that connections hold or have reserved.
    MEMORY_USED: Gauge = "weir_proxy_memory_used_bytes" [];
    /// The memory that they may share.
    MEMORY_LIMIT: Gauge = "weir_proxy_memory_limit_bytes" [];
    /// Connections that wait for memory for a large write.
    WAITING: Gauge = "weir_proxy_memory_waiting_connections" [];
    /// 0 for five minutes after a client could not be served, or until one is.
    ROUTE_UP: Gauge = "weir_proxy_route_up" ["listen", "member"];
    /// 1 while the member is older than 3.6, so that ephemeral znodes are not limited.
    TOO_OLD: Gauge = "weir_proxy_member_too_old" ["listen", "member"];
    /// Open connections.
    OPEN: Gauge = "weir_proxy_connections" ["listen", "member"];
    /// Connections that were accepted.
    ACCEPTED: Counter = "weir_proxy_accepted_connections_total" ["listen", "member"];
    /// Connections that the proxy ended: `over_limit`, `silent`, `malformed`, `unreachable` or
    /// `stalled`.
    DROPPED: Counter = "weir_proxy_dropped_connections_total" ["listen", "member", "cause"];
    /// Bytes from the `client` or the `member`.
    READ_BYTES: Counter = "weir_proxy_read_bytes_total" ["listen", "member", "from"];
}

/// Adds the samples.
pub fn collect(proxy: &ProxyStatus, metrics: &mut Metrics) {
    metrics.add(&ENFORCING, [], proxy.mode == Mode::Enforce);
    metrics.add(&CONFIG_READS, [], proxy.config_reads);
    metrics.add(&TLS_CLIENTS, [], proxy.tls_clients);
    metrics.add(&POLICY_SKIPS, [], proxy.policy_skips);
    metrics.add(&MEMORY_USED, [], proxy.memory.used_bytes);
    metrics.add(&MEMORY_LIMIT, [], proxy.memory.limit_bytes);
    metrics.add(&WAITING, [], proxy.memory.waiting);
    verdicts(proxy, metrics);
    proxy.routes.iter().for_each(|status| route(status, metrics));
}

fn verdicts(proxy: &ProxyStatus, metrics: &mut Metrics) {
    metrics.add(&WRITES, ["allowed"], proxy.writes.allowed);
    metrics.add(&WRITES, ["warned"], proxy.writes.warned);
    metrics.add(&WRITES, ["exempt"], proxy.writes.exempt);
    metrics.add(&WRITES, ["would_refuse"], proxy.writes.would_refuse);
    metrics.add(&WRITES, ["refused"], proxy.writes.refused);
    for total in &proxy.totals {
        metrics.add(&FINDINGS, [total.reason.name(), total.outcome.name()], total.count);
    }
    for RecentFinding { finding, count, .. } in &proxy.findings {
        let labels = [finding.path.as_str(), finding.reason.name(), finding.outcome.name()];
        metrics.add(&PATH_FINDINGS, labels, *count);
    }
}

fn route(route: &RouteStatus, metrics: &mut Metrics) {
    let listen = &route.listen.to_string();
    let RouteStatus { member, dropped, .. } = route;
    metrics.add(&ROUTE_UP, [listen, member], route.last_error.is_none());
    metrics.add(&TOO_OLD, [listen, member], route.member_too_old);
    metrics.add(&OPEN, [listen, member], route.connections);
    metrics.add(&ACCEPTED, [listen, member], route.accepted);
    metrics.add(&DROPPED, [listen, member, "over_limit"], dropped.over_limit);
    metrics.add(&DROPPED, [listen, member, "silent"], dropped.silent);
    metrics.add(&DROPPED, [listen, member, "malformed"], dropped.malformed);
    metrics.add(&DROPPED, [listen, member, "unreachable"], dropped.unreachable);
    metrics.add(&DROPPED, [listen, member, "stalled"], dropped.stalled);
    metrics.add(&READ_BYTES, [listen, member, "client"], route.request_bytes);
    metrics.add(&READ_BYTES, [listen, member, "member"], route.reply_bytes);
}
