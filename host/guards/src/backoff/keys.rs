//! How long refused writers wait.

use weir_base::keys;
use weir_base::settings::kind::{Count, Positive, Time};

keys! {
    /// The wait at full KV pressure. 0 turns that gate off. It has no jitter, so writers that get
    /// the same pressure retry together.
    MAX_THROTTLE: Time = "client.writer.kv-backpressure.max-throttle",
        default("3s"), shared(), policy("backoff");
    /// The first wait after `DISK_WRITE_LOCKED`: from 1 ms to the longest.
    DISK_BACKOFF: Time = "client.writer.disk-write-locked.backoff",
        default("1s"), shared(), policy("backoff");
    /// The longest wait after `DISK_WRITE_LOCKED`. A writer may wait this long after the disk has
    /// been freed.
    DISK_BACKOFF_MAX: Time = "client.writer.disk-write-locked.backoff-max",
        default("10s"), shared(), policy("backoff");
    /// The first wait after another retriable error: at most the longest. 0 doubles from 1 ms.
    RETRY_BACKOFF: Time = "client.writer.retry-backoff",
        default("100ms"), shared(), policy("backoff");
    /// The longest wait after another retriable error. A leader change costs up to this much more.
    /// 0 for both keys turns that gate off, with a warning.
    RETRY_BACKOFF_MAX: Time = "client.writer.retry-backoff-max",
        default("1s"), shared(), policy("backoff");
    /// The most buckets whose gates are kept, at up to about 400 bytes each, plus its name. Beyond
    /// that, the shortest remaining wait is ended early.
    MAX_BUCKETS: Positive<Count> = "weir.backoff.max-buckets", default("200000"), restart();
}
