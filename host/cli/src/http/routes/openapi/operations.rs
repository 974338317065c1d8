//! What each route is for, with its types and examples. The end-to-end test sends every example.

use schemars::JsonSchema;
use serde_json::json;
use weir::agents::{AgentReport, AgentSettings};
use weir::settings::View;
use weir::status::{PolicyStatus, Status};
use weir::write::ManualChange;
use weir_fleet::report::HostReport;
use weir_fleet::view::FleetView;

use super::Operation;
use crate::http::reply::ErrorBody;
use crate::http::routes::{
    admit, backoff, changes, cluster, commit, config, facts, fleet, lock, retention, status, write,
};

/// By their tags.
pub(super) fn all() -> [(&'static str, Vec<Operation>); 4] {
    let admin = settings().into_iter().chain(overrides()).chain(policies());
    [
        ("decisions", writes().into_iter().chain(admission()).chain(metadata()).collect()),
        ("reports", reports()),
        ("monitoring", monitoring()),
        ("admin", admin.collect()),
    ]
}

/// A rejection, or the error of a host that has too many connections.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its schema is used")]
enum ClosedGate {
    Refused(write::WriteVerdict),
    Busy(ErrorBody),
}

fn writes() -> Vec<Operation> {
    vec![
        Operation::new("POST /v1/write", "write", "May a class of writes go on?")
            .takes::<write::Request>(json!({
                "client": {"class": "client", "bytes": 4096},
                "replication": {"class": "replication"},
            }))
            .gives::<write::WriteVerdict>("The verdict."),
        Operation::new("GET /v1/gate", "gate", "The write verdict as a status code")
            .note("For a proxy in front of writers. As a server's own probe it would stop replication.")
            .parameter("class", "client", "By default `client`.")
            .gives::<write::WriteVerdict>("Writes may go on.")
            .gives_with::<ClosedGate>("503", "Writes are refused. It has `Retry-After`."),
        Operation::new("POST /v1/backoff", "backoff", "How long should a bucket's writer wait?")
            .takes::<backoff::Report>(json!({
                "error": {"bucket": "7/0", "error": "DISK_WRITE_LOCKED", "attempt": 0},
                "pressure": {"bucket": "7/0", "pressure": 0.5},
                "moved": {"bucket": "7/1", "error": 12},
            }))
            .gives::<backoff::Wait>("The wait."),
        Operation::new("POST /v1/agents", "report", "An agent reports from inside its server")
            .takes::<AgentReport>(json!({"coordinator": {
                "instance": "5f3a", "agent_version": "1.1.0", "server": "fluss", "role": "coordinator",
                "server_id": null, "server_version": "0.9.1-incubating", "version_known": true,
                "stores_data": false, "page": {"state": "live", "error": null},
                "hooks": {"create-table": {"bound": true, "faults": 0, "error": null}},
                "classes": {}, "held_replies": 0, "unheld_replies": 0,
                "process": {
                    "pid": 7, "pid_namespace": "pid:[4026532201]",
                    "memory_bytes": 8_u64 << 30, "cpu_cores": 4,
                },
            }}))
            .gives::<AgentSettings>("The settings that the agent works by."),
    ]
}

fn admission() -> Vec<Operation> {
    vec![
        Operation::new("POST /v1/admit", "admit", "May a table or partition be created?")
            .note(
                "An allowed KV table is reserved in the same step. Asking again changes nothing, and \
                 another size under the same name is a 409.",
            )
            .takes::<admit::Creation>(json!({
                "fits": {"name": "db.t", "kind": "kv", "buckets": 16},
                "too large": {"name": "db.huge", "kind": "kv", "buckets": 100_000},
                "log": {"name": "db.events", "kind": "log"},
            }))
            .gives::<admit::AdmissionVerdict>("The verdict."),
        Operation::new("DELETE /v1/admit/{name}", "release", "Release a reservation")
            .parameter("name", "db.t", "As it was admitted.")
            .gives::<admit::Released>("Whether there was one."),
        Operation::new("POST /v1/leaders", "leaders", "Which of these servers may lead?")
            .takes::<admit::Election>(json!({"kv": {"candidates": [0, 1]}}))
            .gives::<admit::Leaders>("Those that may, and those that may not."),
    ]
}

fn metadata() -> Vec<Operation> {
    let large = json!([{"records": 2, "bytes": 90, "count": 19266}]);
    vec![
        Operation::new("POST /v1/commit", "commit", "Does this metadata fit?")
            .takes::<commit::Request>(json!({
                "small": {"target": "kraft", "items": [{"records": 2, "bytes": 90}]},
                "near the limit": {"target": "kraft", "items": [{"count": 9500}]},
                "atomic": {"target": "kraft", "atomic": true, "items": large},
                "splittable": {"target": "kraft", "atomic": false, "items": large},
            }))
            .gives::<commit::CommitVerdict>("The verdict."),
        Operation::new("POST /v1/znode", "znode", "May one of Fluss's znodes be set to this size?")
            .takes::<commit::ZnodeWrite>(json!({
                "small": {"path": "/tabletservers/tables/7/laketable", "bytes": 2000},
                "too large": {"path": "/tabletservers/tables/7/laketable", "bytes": 1_048_488},
            }))
            .gives::<commit::CommitVerdict>("The verdict, which is never `split`."),
        Operation::new("POST /v1/retain", "retain", "Which snapshots of a list may go?")
            .takes::<retention::Request>(json!({"orders": {
                "name": "orders", "budget_bytes": 1000, "entries": [
                    {"id": 1, "bytes": 300, "readable": true},
                    {"id": 2, "bytes": 300},
                    {"id": 3, "bytes": 300},
                ],
            }}))
            .gives::<retention::RetentionPlan>("The plan."),
    ]
}

fn reports() -> Vec<Operation> {
    vec![
        Operation::new("GET /v1/status", "status", "Everything that the host knows")
            .gives::<Status>("The report."),
        Operation::new("GET /v1/history", "history", "The last hour of the most urgent headroom")
            .gives::<status::History>("The series."),
        Operation::new("GET /v1/fleet", "fleet", "All hosts side by side")
            .gives::<FleetView>("The hosts, and where they differ."),
        Operation::new("GET /v1/fleet/host", "ownReport", "This host in brief")
            .gives::<HostReport>("What the other hosts show of it."),
        Operation::new("GET /", "page", "The status page")
            .gives_text("text/html", "It loads its own files from `/page/`."),
    ]
}

fn monitoring() -> Vec<Operation> {
    vec![
        Operation::new("GET /metrics", "metrics", "Prometheus metrics")
            .gives_text("text/plain", "The text format."),
        Operation::new("GET /healthz", "liveness", "Liveness")
            .gives_text("text/plain", "It depends on no disk, policy or ZooKeeper."),
        Operation::new("GET /readyz", "readiness", "Readiness")
            .note("A lock leaves it ready, and any of the `failures` in status makes it 503.")
            .gives_text("text/plain", "The host has started, and every part runs."),
    ]
}

fn settings() -> Vec<Operation> {
    vec![
        Operation::new("GET /v1/config", "showSettings", "Every setting, and where it came from")
            .gives::<View>("The settings in force."),
        Operation::new("POST /v1/config", "changeSettings", "Change settings, whole or not at all")
            .takes::<config::Request>(json!({"emergency": {
                "set": {"server.data-disk.check-interval": "5s"}, "local": true, "for": "2h",
            }}))
            .gives::<config::Changed>("The keys of the request, as they now stand."),
        Operation::new("POST /v1/config/rollback", "rollBackSettings", "Undo the latest change")
            .note("409 when no such change is recorded. A change that is a rollback itself stays.")
            .takes::<config::Rollback>(json!({"latest": {"reason": "it did not help"}}))
            .gives::<config::Changed>("The keys that it concerns, as they now stand."),
        Operation::new("GET /v1/changes", "changes", "Who changed what")
            .gives::<changes::Changes>("The changes of settings, policies, locks and rollouts."),
        Operation::new("GET /v1/facts", "facts", "The facts that policies can read")
            .gives::<facts::FactList>("All of them."),
        Operation::new("POST /v1/facts", "changeFacts", "Feed in facts, or make them unknown")
            .takes::<facts::Request>(json!({"lag": {"set": {"replication-lag": 12}, "for": "1m"}}))
            .gives::<facts::FactList>("Those that were set."),
        Operation::new("POST /v1/fleet/forget", "forgetHost", "Stop counting a missing host")
            .takes::<fleet::Forget>(json!({"retired": {"name": "7"}}))
            .gives::<fleet::Forgotten>("Whether one was forgotten."),
        Operation::new("POST /v1/cluster/recover", "recoverCluster", "Recover from a loss of data")
            .note("It ends the hold on KV creates after ZooKeeper came back empty or older.")
            .takes::<cluster::Request>(json!({"restore": {"action": "restore"}}))
            .gives::<cluster::RecoveryReply>("What was done."),
    ]
}

fn overrides() -> impl Iterator<Item = Operation> {
    let example = |reason| json!({"two hours": {"for": "2h", "reason": reason}});
    let operations = [
        Operation::new("POST /v1/lock", "lock", "Refuse writes, whatever the policy says")
            .takes::<lock::Request>(example("replacing a disk")),
        Operation::new("POST /v1/unlock", "unlock", "Allow writes, whatever the policy says")
            .takes::<lock::Request>(example("freeing space")),
        Operation::new("DELETE /v1/lock", "endLock", "End an operator's lock"),
        Operation::new("DELETE /v1/unlock", "endUnlock", "End an operator's unlock"),
    ];
    operations.into_iter().map(|it| it.gives::<ManualChange>("How things stand."))
}

fn policies() -> impl Iterator<Item = Operation> {
    let operations = [
        Operation::new("POST /v1/policies/{decision}/promote", "promote", "Serve the shadow")
            .note("409 when there is no working shadow."),
        Operation::new("POST /v1/policies/{decision}/rollback", "rollback", "Go back one module")
            .note("409 when there is no earlier module."),
        Operation::new(
            "POST /v1/policies/{decision}/rollback/{module}",
            "rollbackTo",
            "Go back to it",
        )
        .note("409 when the host does not have that module. If it serves, nothing changes.")
        .parameter("module", "builtin", "At least 6 digits of its hash, or `builtin`."),
        Operation::new("POST /v1/policies/{decision}/reset", "resetPolicy", "End an override")
            .note("The reply is from just before the policy's file or the store decides again."),
    ];
    let decision = "The decision's name. The body may give a `reason` for the history.";
    let named = operations.into_iter().map(|it| it.parameter("decision", "backoff", decision));
    named.map(|it| it.gives::<PolicyStatus>("The policy."))
}
