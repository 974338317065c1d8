//! `POST /v1/commit`, with its status and metrics.

mod framing;

use serde_json::{Value, json};

use crate::support::Weir;

/// The commit of the KRaft incident: 38,457 records in 19,267 items.
fn incident(atomic: bool) -> Value {
    json!({"target": "kraft", "atomic": atomic, "items": [
        {"records": 2, "bytes": 60},
        {"records": 2, "bytes": 90, "count": 19_189},
        {"records": 1, "bytes": 45, "count": 77},
    ]})
}

fn records(count: u64) -> Value {
    json!({"target": "kraft", "atomic": true, "items": [{"records": 1, "bytes": 45, "count": count}]})
}

#[test]
fn the_kraft_incident_is_refused_whole_or_split() {
    let weir = Weir::new().set("weir.metadata.kraft.max-records", 25_000).start();

    let refused = weir.post("/v1/commit", incident(true)).ok();
    let fields = ["verdict", "error", "code", "retriable", "batches"].map(|field| &refused[field]);
    assert_eq!(json!(fields), json!(["reject", "METADATA_TOO_LARGE", 1002, false, null]));
    let message = refused["message"].as_str().unwrap();
    assert!(message.contains(
        "38457 records, 13457 over the limit of 25000 (weir.metadata.kraft.max-records)"
    ));
    assert_eq!(
        weir.post("/v1/commit", incident(false)).ok(),
        json!({"verdict": "split", "batches": [12_500, 6_767]})
    );

    let status = weir.status();
    assert_eq!(status["commits"]["targets"]["kraft"]["worst"]["records"], 38_457);
    assert_eq!(status["refusals"][0]["message"], message);
    assert!(status["alerts"].as_array().unwrap().iter().any(|alert| alert["message"] == message));
    assert_eq!(weir.metric(r#"weir_commits_total{target="kraft",verdict="reject"}"#), Some(1.0));
    assert_eq!(weir.metric(r#"weir_commit_batches_total{target="kraft"}"#), Some(2.0));

    for _retry in 0..20 {
        weir.post("/v1/commit", incident(true)).ok();
    }
    weir.wait_for_log(message);
    weir.wait_for_log(message);
    assert_eq!(weir.log().matches(message).count(), 1, "a retry storm is logged once");
}

#[test]
fn exactly_the_limit_passes_and_settings_apply_while_it_runs() {
    let weir = Weir::new().start();
    let verdict = |count| weir.post("/v1/commit", records(count)).ok()["verdict"].clone();
    assert_eq!([7_999, 8_000, 10_000, 10_001].map(verdict), ["allow", "warn", "warn", "reject"]);

    weir.write_config(
        "weir.metadata.kraft.max-records: 50000\nweir.policy.metadata.warn-ratio: 50%\n",
    );
    weir.wait_for_status("the new limit", |status| {
        status["commits"]["targets"]["kraft"]["max_records"] == 50_000
    });
    assert_eq!([24_999, 25_000].map(verdict), ["allow", "warn"]);
}

#[test]
fn a_named_commit_that_keeps_growing_gets_a_forecast() {
    let weir = Weir::new().set("weir.metadata.catalog.max-bytes", "1mb").start();
    let replies = [200_000, 250_000, 300_000, 350_000, 400_000, 450_000].map(|bytes| {
        let commit = json!({"target": "catalog", "name": "db.t", "items": [{"bytes": bytes}]});
        weir.post("/v1/commit", commit).ok()
    });
    assert_eq!(replies[1], json!({"verdict": "allow"}));
    assert_eq!(replies[5]["verdict"], "warn");
    assert!(replies[5]["seconds_to_limit"].is_number(), "{}", replies[5]);
}

#[test]
fn a_commit_is_atomic_unless_it_says_otherwise() {
    let weir = Weir::new().start();
    let mut commit =
        json!({"target": "kraft", "items": vec![json!({"records": 2, "bytes": 90}); 19_266]});
    assert_eq!(weir.post("/v1/commit", &commit).ok()["verdict"], "reject");
    commit["atomic"] = false.into();
    assert_eq!(weir.post("/v1/commit", &commit).ok()["batches"], json!([5000, 5000, 5000, 4266]));
}

#[test]
fn bad_commits_are_told_why() {
    let weir = Weir::new().start();
    for (body, cause) in [
        (json!({"target": "karft", "items": []}), "target `karft` has no limits"),
        (json!({"target": "kraft"}), "missing field `items`"),
        (json!({"target": "kraft", "items": [{"record": 1}]}), "unknown field `record`"),
        (json!({"target": "kraft", "items": [{"records": -1}]}), "items[0].records"),
        (json!({"target": "kraft", "items": [{"records": 2, "count": u64::MAX}]}), "overflow"),
        (json!({"target": "kraft", "items": vec![json!({}); 100_001]}), "more than 100000 runs"),
    ] {
        weir.post("/v1/commit", body).refused(400, cause);
    }
    assert_eq!(weir.status()["commits"]["targets"].as_object().unwrap().len(), 1);
}
