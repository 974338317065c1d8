//! The error code and message with which any guard refuses.

use std::sync::Arc;

/// Why a guard refused. It displays as the message that the server's own client should get.
///
/// ```
/// fn to_client(rejection: &weir::Rejection) -> (i32, &str) {
///     (rejection.error().code(), rejection.message())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    error: ErrorCode,
    message: Arc<str>,
}

impl Rejection {
    /// The message must be [printable](weir_base::text::printable) already.
    pub(crate) fn new(error: ErrorCode, message: impl Into<Arc<str>>) -> Self {
        Self { error, message: message.into() }
    }

    /// The error, which also says whether to retry.
    pub fn error(&self) -> ErrorCode {
        self.error
    }

    /// The reason, with control characters escaped.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// Why something was refused, under the name and number that Fluss's clients know.
///
/// ```
/// use weir::ErrorCode;
///
/// let error = ErrorCode::DiskWriteLocked;
/// assert_eq!((error.name(), error.code(), error.is_retriable()), ("DISK_WRITE_LOCKED", 70, true));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// A data disk is under protection.
    DiskWriteLocked,
    /// The cluster has no room for more KV leader replicas.
    InsufficientKvLeaderReplicaCapacity,
    /// Weir cannot decide at the moment, because a policy faulted or ZooKeeper is unreachable. This
    /// one is Weir's own.
    AdmissionUnavailable,
    /// A commit is over a hard limit, or a policy refused it. This one is Weir's own.
    MetadataTooLarge,
}

impl ErrorCode {
    /// The name, as in `DISK_WRITE_LOCKED`.
    pub fn name(self) -> &'static str {
        match self {
            Self::DiskWriteLocked => "DISK_WRITE_LOCKED",
            Self::InsufficientKvLeaderReplicaCapacity => "INSUFFICIENT_KV_LEADER_REPLICA_CAPACITY",
            Self::AdmissionUnavailable => "ADMISSION_UNAVAILABLE",
            Self::MetadataTooLarge => "METADATA_TOO_LARGE",
        }
    }

    /// The number. Weir's own start at 1001, clear of Fluss's.
    pub fn code(self) -> i32 {
        match self {
            Self::DiskWriteLocked => 70,
            Self::InsufficientKvLeaderReplicaCapacity => 71,
            Self::AdmissionUnavailable => 1001,
            Self::MetadataTooLarge => 1002,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_retriable(self) -> bool {
        matches!(self, Self::DiskWriteLocked | Self::AdmissionUnavailable)
    }
}
