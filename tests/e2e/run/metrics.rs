//! What the metrics say of refused writes, of decisions, of the process and of alerts.

use serde_json::json;

use crate::guests::Guest;
use crate::support::fleet::ask_backoff;
use crate::support::{Weir, wait_until};

#[test]
fn refused_writes_are_counted_with_their_bytes_and_alerts_by_their_kind() {
    let weir = Weir::new().start();
    let write = |class: &str| weir.post("/v1/write", json!({"class": class, "bytes": 700})).ok();
    write("client");
    weir.cli(["lock"]).success();
    for class in ["client", "client", "replication"] {
        write(class);
    }
    assert_eq!(weir.get("/v1/gate").status, 503);

    assert_eq!(weir.metric(r#"weir_refused_writes_total{class="client",by="host"}"#), Some(3.0));
    assert_eq!(
        weir.metric(r#"weir_refused_write_bytes_total{class="client",by="host"}"#),
        Some(1400.0)
    );
    assert_eq!(
        weir.metric(r#"weir_alerts_by_kind{source="disk",kind="writes_locked"}"#),
        Some(1.0)
    );
    assert_eq!(weir.status()["alerts"][0]["kind"], "writes_locked");
}

#[test]
fn each_decision_is_timed_and_the_process_counts_what_it_uses() {
    let weir = Weir::new().set("weir.sandbox.max-time", "10s").start();
    // A million rounds cannot take as little as 100 µs.
    weir.serve("backoff", &Guest::delaying(1).burning(1_000_000).build());
    let cpu = || weir.metric("process_cpu_seconds_total").unwrap();
    let before = cpu();
    (0..5).for_each(|attempt| drop(ask_backoff(&weir, attempt)));

    let within = |bound| {
        weir.metric(&format!(
            r#"weir_decision_duration_seconds_bucket{{decision="backoff",le="{bound}"}}"#
        ))
    };
    assert_eq!([within("0.0001"), within("+Inf")], [Some(0.0), Some(5.0)]);
    assert!(cpu() > before + 0.0005);
    wait_until("the kernel's figure", || {
        let (own, kernel) =
            (weir.metric("process_resident_memory_bytes"), weir.process().memory("VmRSS"));
        (own.unwrap() / kernel.unwrap() as f64 - 1.0).abs() < 0.02
    });
}
