//! What the weir binary, the benchmarks and the fuzz targets share with the library.
//!
//! None of it is public API: any release may change it.

pub mod agents;
pub mod backoff;
pub mod cluster;
pub mod flink;
pub mod page;
pub mod policy;
#[cfg(feature = "zookeeper")]
pub mod proxy;
pub mod resources;
pub mod retention;
pub mod settings;

pub use crate::decision::metadata::MAX_RUNS;
pub use crate::decision::{DecisionKind, UnknownDecisionError};
pub use crate::guard::metadata::status::{CommitStatus, CommitsStatus, TargetStatus};
pub use crate::guard::write::status::{ClassStatus, DiskStatus, VolumeStatus};
pub use crate::headroom::{Headroom, Health, Mark, Unit, rank_and_describe};
pub use crate::host::status::{Status, status};
pub use crate::log_rate::{LogLine, LogRateLimiter};
pub use crate::outlook::{Alert, Refusal};

/// Format versions.
pub mod format {
    pub use crate::format::*;
}

/// Text for people.
pub mod text {
    pub use crate::text::{duration, printable, size};
}
