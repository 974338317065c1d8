//! Swap after swap under load, with bad modules among them.

use std::fs;

use serde_json::json;

use super::rounds;
use crate::guests::{Guest, SPIN};
use crate::support::{Http, Weir};
use crate::swap::{under_load, wait_for_error};

const GROW_FOREVER: &str = "(loop $more (drop (memory.grow (i32.const 100))) (br $more))";

/// Every good module answers within this range, and the built-in and the maximum lie far outside it.
const GOOD_MS: std::ops::Range<u64> = 1_000_000..1_100_000;

#[derive(Debug)]
struct Footprint {
    resident_kib: u64,
    threads: usize,
    descriptors: usize,
    mappings: usize,
}

impl Footprint {
    fn of(weir: &Weir) -> Self {
        let path = |name| format!("/proc/{}/{name}", weir.pid());
        Self {
            resident_kib: weir.process().memory("RssAnon").unwrap() >> 10,
            threads: fs::read_dir(path("task")).unwrap().count(),
            descriptors: fs::read_dir(path("fd")).unwrap().count(),
            mappings: fs::read_to_string(path("maps")).unwrap().lines().count(),
        }
    }
}

#[test]
fn no_decision_fails_or_goes_wrong_and_the_host_levels_off() {
    let weir = Weir::new().set("client.writer.kv-backpressure.max-throttle", "1d").start();
    // The short run needs large modules: leaking 16 small ones adds only 1 MiB, and these add 14.
    let padding = "x".repeat(rounds(256 << 10, 0) as usize);
    let data = format!(r#"(data (i32.const 131072) "{padding}")"#);
    let good = |round: u64| Guest::delaying(GOOD_MS.start + 60_000 + round).with(&data);
    let refuse = |module: &[u8], cause| {
        weir.write_policy("backoff.wasm", module);
        wait_for_error(&weir, "backoff", cause);
    };
    let swap = |round| {
        weir.serve("backoff", &good(round).build());
        match round % 8 {
            0 => refuse(&good(round).build()[..100], "cut short"),
            1 => refuse(&good(round).deciding(SPIN).build(), "endless loop"),
            2 => refuse(&good(round).deciding(GROW_FOREVER).build(), "of memory"),
            // These pass their trials, and fault under the load until they are rolled back.
            3 => refuse(&good(round).on_attempt_13(SPIN).build(), "rolled back"),
            4 => refuse(&good(round).on_attempt_13(GROW_FOREVER).build(), "rolled back"),
            _ => {}
        }
    };
    let request = |http: &Http, number: u64| {
        let bucket = format!("1/{}", number % 1000);
        let failure = json!({"bucket": bucket, "error": "STORAGE_BACKPRESSURE_EXCEPTION", "attempt": number % 16});
        let delay = http.post("/v1/backoff", failure).ok()["delay_ms"].as_u64().unwrap();
        assert!(GOOD_MS.contains(&delay), "{delay}");
    };

    weir.serve("backoff", &good(0).build());
    let (swaps, mut footprints) = (rounds(32, 1000), Vec::new());
    let requests = under_load(&weir, request, || {
        for half in [0..swaps / 2, swaps / 2..swaps] {
            half.for_each(swap);
            footprints.push(Footprint::of(&weir));
        }
    });

    let [middle, end] = &footprints[..] else { panic!("{footprints:?}") };
    println!("{swaps} swaps and {requests} requests; halfway {middle:?}; at the end {end:?}");
    // On a busy machine, the two readings differ by over 2 MiB with no leak.
    assert!(end.resident_kib <= middle.resident_kib + 6 * 1024, "{footprints:?}");
    assert!(end.threads <= middle.threads + 1, "{footprints:?}");
    assert!(end.descriptors <= middle.descriptors + 4, "{footprints:?}");
    assert!(end.mappings <= middle.mappings + 30, "{footprints:?}");
}
