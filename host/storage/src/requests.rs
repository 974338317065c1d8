//! Counts the requests to each object store, since stores charge for them. The clients belong to
//! the process, as their credentials do, and so do the counts.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::metrics::Metrics;

/// The HTTP requests that this process has made for one bucket. Each retry counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StoreStatus {
    /// The bucket, such as `s3://checkpoints`.
    pub url: String,
    /// Those that were answered, even if with "not found".
    pub answered: u64,
    /// Those that the store asked to slow down.
    pub throttled: u64,
    /// Those that were refused, failed or got no reply.
    pub failed: u64,
}

static COUNTS: Mutex<BTreeMap<String, StoreStatus>> = Mutex::new(BTreeMap::new());

/// `status` is that of the reply, if there was one.
#[cfg(feature = "object-store")]
pub(crate) fn count(url: &str, status: Option<u16>) {
    let mut counts = COUNTS.lock();
    let store = counts.entry(url.to_owned()).or_default();
    match status {
        Some(200..400 | 404 | 409 | 412) => store.answered += 1,
        Some(429 | 503) => store.throttled += 1,
        _ => store.failed += 1,
    }
}

/// The `stores` section of status.
pub fn status() -> Vec<StoreStatus> {
    let counts = COUNTS.lock();
    counts.iter().map(|(url, store)| StoreStatus { url: url.clone(), ..*store }).collect()
}

weir_base::metrics! {
    /// HTTP requests for a bucket, retries included: `answered`, `throttled` or `failed`.
    REQUESTS: Counter = "weir_store_requests_total" ["store", "outcome"];
}

/// Adds the samples.
pub fn collect(stores: &[StoreStatus], metrics: &mut Metrics) {
    for store in stores {
        metrics.add(&REQUESTS, [&store.url, "answered"], store.answered);
        metrics.add(&REQUESTS, [&store.url, "throttled"], store.throttled);
        metrics.add(&REQUESTS, [&store.url, "failed"], store.failed);
    }
}
