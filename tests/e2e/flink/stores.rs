//! Snapshots in a real S3 server.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::generated::{Shape, UNION};
use super::{drop_state, inspect, publish, savepoint};
use crate::support::s3::{ACCESS_KEY, Bucket, Fault, SECRET_KEY};
use crate::support::{Run, Weir, has_alert, run, wait_until};

fn flink(bucket: &Bucket, words: &str) -> Run {
    run(bucket.command().arg("flink").args(words.split_whitespace()))
}

fn watching(bucket: &Bucket, dirs: &str) -> Weir {
    let weir = bucket.host(Weir::new()).set("weir.flink.dirs", dirs);
    weir.set("weir.flink.scan-interval", "20ms").set("weir.flink.listings-per-day", 100_000_000)
}

fn jobs(status: &Value) -> &[Value] {
    status["flink"]["jobs"].as_array().unwrap()
}

fn requests(weir: &Weir, bucket: &Bucket, outcome: &str) -> f64 {
    let store = bucket.url("");
    let store = store.trim_end_matches('/');
    weir.metric(&format!(r#"weir_store_requests_total{{store="{store}",outcome="{outcome}"}}"#))
        .unwrap()
}

#[test]
fn inspect_reads_a_url_as_it_reads_a_path_and_fetches_only_what_it_needs() {
    let Some(bucket) = Bucket::new() else { return };
    let job = format!("flink/{:032x}", 7);
    bucket.upload(&savepoint(1), &format!("{job}/chk-4"));
    bucket.upload(&savepoint(4), &format!("{job}/chk-10"));
    let local = inspect(&[&savepoint(4)], &["--json"]).json();
    for (scheme, key) in
        [("s3", &*job), ("s3a", "flink/"), ("s3p", &format!("{job}/chk-10/_metadata"))]
    {
        let url = bucket.url(key).replacen("s3", scheme, 1);
        let report = flink(&bucket, &format!("inspect {url} --json")).success().json();
        assert_eq!(
            (&report["operators"], &report["restore"]),
            (&local["operators"], &local["restore"])
        );
    }
    flink(&bucket, &format!("inspect {}", bucket.url("flin")))
        .fails_with("holds no finished `_metadata`");
    flink(&bucket, "inspect s3://no-such-bucket/x").fails_with("check the bucket's name");

    let large = Shape { elements: 1_000_000, ..UNION }.bytes();
    bucket.put("large/_metadata", &large);
    let before = bucket.relay.reply_bytes();
    flink(&bucket, &format!("inspect {}", bucket.url("large"))).success().says("4000000  union");
    assert!(bucket.relay.reply_bytes() - before < large.len() as u64 / 50);
}

#[test]
fn a_throttled_request_is_retried_and_a_refused_one_says_why() {
    let Some(bucket) = Bucket::new() else { return };
    bucket.upload(&savepoint(0), "sp");
    let words = format!("inspect {}", bucket.url("sp"));
    bucket.relay.set(Fault::Throttle(3));
    flink(&bucket, &words).success();
    bucket.relay.set(Fault::ExpiredToken);
    flink(&bucket, &words).fails_with("check that the credentials have not expired");
    bucket.relay.set(Fault::None);
    let mut unsigned = bucket.command();
    unsigned.env("AWS_SECRET_ACCESS_KEY", "wrong").arg("flink").args(words.split(' '));
    run(&mut unsigned).fails_with("403 Forbidden");
}

#[test]
fn drop_state_writes_the_same_copy_to_a_store_in_parts_and_leaves_none_after_a_failure() {
    let Some(bucket) = Bucket::new() else { return };
    let dir = TempDir::new().unwrap();
    let shape = Shape { operators: 2, elements: 100_000, is_inline: true, ..UNION };
    let (source, local) = (shape.write(&dir.path().join("source")), dir.path().join("copy"));
    let flags = format!("--operator {:032x} --state offsets --apply", 1);
    drop_state(&source, &local, &flags).success();
    bucket.upload(&source, "source");
    let to = |key| {
        flink(&bucket, &format!("drop-state {} {} {flags}", bucket.url("source"), bucket.url(key)))
    };

    to("copy").success();
    assert!(bucket.get("copy/_metadata") == fs::read(local.join("_metadata")).ok());
    to("copy").fails_with("is not empty");

    bucket.relay.set(Fault::DenyPut("partNumber=2"));
    to("failed").fails_with("AccessDenied");
    assert_eq!(bucket.get("failed/_metadata"), None);
    let last = bucket.relay.requests().pop().unwrap();
    assert!(last.starts_with("DELETE") && last.contains("uploadId="), "{last}");
}

#[test]
fn a_scan_pages_past_state_files_and_twenty_idle_jobs_cost_a_few_requests() {
    let Some(bucket) = Bucket::new() else { return };
    let decoy = Shape { elements: 1_000_000, parallelism: 1, ..UNION }.bytes();
    for job in 0..20 {
        bucket.put(&format!("flink/{job:032x}/chk-1/_metadata"), &UNION.bytes());
    }
    // A page has 1,000 keys. It ends once before a `_metadata`, and once among shared files.
    (0..1_000).for_each(|file| bucket.put(&format!("flink/{:032x}/chk-1/0{file}", 3), b""));
    (0..2_100).for_each(|file| bucket.put(&format!("flink/{:032x}/shared/{file}", 9), b""));
    bucket.put(&format!("flink/{:032x}/shared/0/_metadata", 9), &decoy);

    let weir =
        watching(&bucket, &bucket.url("flink")).set("weir.flink.scan-interval", "1h").start();
    let status = weir.wait_for_status("the jobs", |status| !jobs(status).is_empty());
    assert_eq!((jobs(&status).len(), &status["flink"]["verdicts"]["allowed"]), (20, &json!(20)));
    let sent = bucket.relay.requests();
    let listings = sent.iter().filter(|request| request.contains("list-type")).count();
    assert_eq!((listings, sent.len()), (3, 3 + 20 * 2));
    assert_eq!(requests(&weir, &bucket, "answered"), sent.len() as f64);

    // Any change of a setting brings a scan, which reads no file again.
    weir.write_config("weir.flink.frame-size: 5m");
    weir.wait_for_status("a scan", |status| jobs(status)[0]["frame_size_bytes"] == 5 << 20);
    assert!(
        bucket.relay.requests()[sent.len()..].iter().all(|request| request.contains("list-type"))
    );
}

#[test]
fn a_store_that_is_slow_or_refuses_clears_no_alert_and_holds_up_no_other_folder() {
    let Some(bucket) = Bucket::new() else { return };
    let dir = TempDir::new().unwrap();
    bucket.put("flink/job/chk-1/_metadata", &Shape { elements: 400_000, ..UNION }.bytes());
    bucket.relay.set(Fault::Throttle(2));
    let mut weir =
        watching(&bucket, &format!("{}, {}", bucket.url("flink"), dir.path().display())).start();
    weir.wait_for_alert("over the limit");
    assert_eq!(requests(&weir, &bucket, "throttled"), 2.0);

    bucket.relay.set(Fault::ExpiredToken);
    wait_until("several failed scans", || requests(&weir, &bucket, "failed") > 3.0);
    let status = weir.wait_for_alert("ExpiredToken");
    assert!(status["health"] == "critical" && has_alert(&status, "over the limit"));

    bucket.relay.set(Fault::Hang);
    let sent = bucket.relay.requests().len();
    for count in 1..=3 {
        publish(&savepoint(0), &dir.path().join(format!("{count:032x}/chk-1")));
        weir.wait_for_status("the local job", |status| jobs(status).len() == 1 + count);
    }
    assert_eq!(weir.http().verdict("client")["verdict"], "allow");
    assert!(bucket.relay.requests().len() <= sent + 1, "the store was to hang all along");
    weir.stop();

    // The history of both is in the state folder, and the store's file is not read again.
    bucket.relay.set(Fault::None);
    weir.restart();
    let status = weir.wait_for_status("every job", |status| jobs(status).len() == 4);
    assert_eq!(status["flink"]["verdicts"], json!({"allowed": 0, "warned": 0, "rejected": 0}));
}

#[test]
fn credentials_that_have_expired_are_renewed_without_a_restart() {
    let Some(bucket) = Bucket::new() else { return };
    bucket.upload(&savepoint(0), "flink/job/chk-1");
    let hand_out = |key, expires| {
        let credentials = json!({"AccessKeyId": key, "SecretAccessKey": SECRET_KEY, "Token": "", "Expiration": expires});
        bucket.relay.hand_out(credentials);
    };
    hand_out("withdrawn", "2001-01-01T00:00:00Z");
    let weir = bucket.host_without_keys(Weir::new()).set("weir.flink.dirs", bucket.url("flink"));
    let weir = weir.set("weir.flink.scan-interval", "20ms").start();
    weir.wait_for_alert("403 Forbidden InvalidAccessKeyId");
    hand_out(ACCESS_KEY, "2201-01-01T00:00:00Z");
    weir.wait_for_status("the job", |status| status["flink"]["dirs"][0]["jobs"] == 1);
}
