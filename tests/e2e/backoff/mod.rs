//! `POST /v1/backoff`, and the write policy's ramp.

mod errors;
mod ramp;

use std::time::Instant;

use serde_json::{Value, json};

use crate::guests::Guest;
use crate::support::{Weir, wait_until};

const THROTTLE: &str = "client.writer.kv-backpressure.max-throttle";
const DISK: &str = "client.writer.disk-write-locked.backoff";
const DISK_MAX: &str = "client.writer.disk-write-locked.backoff-max";

#[track_caller]
fn delay(weir: &Weir, report: Value) -> u64 {
    weir.post("/v1/backoff", report).ok()["delay_ms"].as_u64().unwrap()
}

#[test]
fn each_signal_gets_the_delay_that_fluss_gives() {
    let weir = Weir::new().start();
    let signals = [
        (json!({"error": "DISK_WRITE_LOCKED", "attempt": 0}), 800..=1199),
        (json!({"error": "disk_write_locked"}), 800..=1199),
        (json!({"error": 70, "attempt": "2"}), 3200..=4799),
        (json!({"error": "70", "attempt": u64::MAX}), 8000..=9999),
        (json!({"error": "REQUEST_TIME_OUT", "attempt": 0}), 80..=119),
        (json!({"error": "SOME_OTHER_SYSTEMS_ERROR", "attempt": 64}), 800..=999),
        (json!({"error": "STORAGE_BACKPRESSURE_EXCEPTION", "pressure": 0.1}), 3000..=3000),
        (json!({"error": "NONE", "attempt": 0, "pressure": 0.5}), 750..=750),
        (json!({"error": null, "pressure": 0.7}), 1470..=1470),
        (json!({"pressure": 1e300}), 3000..=3000),
        (json!({"pressure": -1}), 0..=0),
        (json!({"pressure": "NaN"}), 0..=0),
        (json!({}), 0..=0),
    ];
    for (index, (mut report, range)) in signals.into_iter().enumerate() {
        report["bucket"] = format!("7/{index}").into();
        let delay = delay(&weir, report.clone());
        assert!(range.contains(&delay), "{delay} for {report}");
    }
    assert_eq!(weir.metric(r#"weir_backoff_delays_total{cause="disk_locked"}"#), Some(4.0));
    assert_eq!(weir.status()["backoff"]["delays"]["retry"]["count"], 2);
}

#[test]
fn the_reply_tells_final_errors_and_stale_metadata() {
    let weir = Weir::new().start();
    let reply =
        |error| weir.post("/v1/backoff", json!({"bucket": "orders/3", "error": error})).ok();
    assert_eq!(reply("RECORD_TOO_LARGE_EXCEPTION"), json!({"delay_ms": 0, "retriable": false}));
    let moved = reply("NOT_LEADER_OR_FOLLOWER");
    assert_eq!([&moved["retriable"], &moved["refresh_metadata"]], [true, true]);
    assert_eq!(reply("REQUEST_TIMED_OUT").get("retriable"), None);
}

#[test]
fn bad_reports_are_refused_with_the_cause_and_close_no_gate() {
    let weir = Weir::new().start();
    for (report, cause) in [
        (json!({"pressure": 0.5}), "`bucket`"),
        (json!({"bucket": "", "pressure": 0.5}), "such as `7/0`"),
        (json!({"bucket": 7, "pressure": 0.5}), "such as `7/0`"),
        (json!({"bucket": "b".repeat(5000), "pressure": 0.5}), "1 to 272 bytes"),
        (json!({"bucket": "7/0", "presure": 0.5}), "`presure`"),
        (json!({"bucket": "7/0", "pressure": "high"}), "a number from 0 to 1"),
        (json!({"bucket": "7/0", "attempt": 3}), "needs an `error`"),
        (json!({"bucket": "7/0", "error": 70, "attempt": -1}), "a whole number from 0 up"),
        (json!({"bucket": "7/0", "error": 70, "attempt": 0.5}), "a whole number from 0 up"),
        (json!({"bucket": "7/0", "error": ""}), "name or number"),
        (json!({"bucket": "7/0", "error": "DISK_WRITE_LOCK"}), "mean `DISK_WRITE_LOCKED`"),
    ] {
        weir.post("/v1/backoff", report).refused(400, cause);
    }
    assert_eq!(weir.status()["backoff"]["tracked_buckets"], 0);
}

#[test]
fn gates_survive_a_swap_and_new_settings_and_only_pressure_shortens() {
    let config = |max| format!("{DISK}: {max}\n{DISK_MAX}: {max}\n{THROTTLE}: 2h\n");
    let weir = Weir::new().config(&config("1h")).start();
    let locked = |bucket: &str| delay(&weir, json!({"bucket": bucket, "error": 70}));
    let start = Instant::now();
    let first = locked("7/0");
    let assert_holds = |delay: u64| {
        let least = first - start.elapsed().as_millis() as u64 - 1;
        assert!((least..=first).contains(&delay), "{delay} is left of {first}");
    };
    assert_eq!(delay(&weir, json!({"bucket": "7/0", "pressure": 1})), 7_200_000);
    assert_holds(delay(&weir, json!({"bucket": "7/0", "pressure": 0})));

    assert_eq!(weir.serve("backoff", &Guest::delaying(5000).build())["source"], "file");
    assert_eq!(locked("7/1"), 5000);
    assert_holds(locked("7/0"));

    weir.write_config(&config("2s"));
    let mut fresh = (2..).map(|index| format!("7/{index}"));
    wait_until("the new cap", || locked(&fresh.next().unwrap()) == 2000);
    assert_holds(locked("7/0"));
}

#[test]
fn the_table_is_bounded_and_drains_with_no_further_calls() {
    let weir = Weir::new().set("weir.backoff.max-buckets", 50).set(THROTTLE, "1h").start();
    let press = |index: u32, pressure: f32| {
        delay(&weir, json!({"bucket": format!("7/{index}"), "pressure": pressure}))
    };
    (0..200).for_each(|index| assert_eq!(press(index, 1.0), 3_600_000));
    assert_eq!(weir.metric("weir_backoff_gated_buckets"), Some(50.0));
    assert_eq!(weir.metric("weir_backoff_evicted_buckets_total"), Some(150.0));

    (0..200).for_each(|index| assert_eq!(press(index, 0.0), 0));
    weir.wait_for_status("the drain", |status| status["backoff"]["tracked_buckets"] == 0);
}

#[test]
fn bounds_that_fluss_refuses_stop_the_start() {
    for (key, value, cause) in [(DISK, "0ms", "at least 1ms"), (DISK_MAX, "500ms", "is more than")]
    {
        Weir::new().set(key, value).try_start().unwrap_err().fails_with(cause);
    }
}
