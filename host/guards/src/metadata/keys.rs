//! The hard limits of commit targets.

use weir_base::keys;
use weir_base::settings::kind::{Count, Optional, Positive, Size};

keys! {
    /// The most records in one batch of this target. For `flink`, the elements of all named states
    /// in a file.
    MAX_RECORDS: Optional<Positive<Count>> = "weir.metadata.<target>.max-records", shared();
    /// The most bytes in one batch of this target. Leave room for framing that your item sizes
    /// omit. For `flink`, the size of a file.
    MAX_BYTES: Optional<Positive<Size>> = "weir.metadata.<target>.max-bytes", shared();
    /// The most records in one KRaft batch. Apache Kafka has 10,000, and AutoMQ 25,000, or 50,000
    /// from 1.1.2.
    KRAFT_MAX_RECORDS: Positive<Count> = "weir.metadata.kraft.max-records",
        default("10000"), shared();
    /// The most bytes in one KRaft batch. Weir allows for Kafka's framing.
    KRAFT_MAX_BYTES: Positive<Size> = "weir.metadata.kraft.max-bytes", default("8mb"), shared();
}
