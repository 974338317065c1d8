//! The requests to admission, and its answers.

use weir_base::text;
use weir_engine::decision::admission as wit;
use weir_engine::decision::admission::Cause;

use crate::{ErrorCode, Rejection};

/// The kind of a table.
///
/// ```
/// use weir::admission::Kind;
///
/// let has_primary_key = true;
/// let kind = if has_primary_key { Kind::Kv } else { Kind::Log };
/// assert_eq!(kind, Kind::Kv);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// It has a primary key, and each bucket's leader costs memory.
    Kv,
    /// It is only a log, and is never counted.
    Log,
}

/// Whether a table or partition may be created.
///
/// ```
/// use weir::admission::Verdict;
///
/// fn describe(verdict: &Verdict) -> String {
///     match verdict.rejection() {
///         None => "go ahead".to_owned(),
///         Some(rejection) if rejection.error().is_retriable() => "ask again".to_owned(),
///         Some(rejection) => rejection.to_string(),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// It may.
    #[non_exhaustive]
    Allow {
        /// Whether its buckets now count. They do not for a log table, nor when the limit is off
        /// and the ledger cannot be written.
        counted: bool,
    },
    /// It may not.
    Reject(Rejection),
}

/// A request that got no verdict.
///
/// ```
/// use weir::admission::{AdmissionError, Kind};
///
/// let host = weir::Host::builder().build()?;
/// let _ = host.admission().admit_blocking("shop.orders", Kind::Kv, 16)?;
/// let again = host.admission().admit_blocking("shop.orders", Kind::Kv, 32);
/// assert!(matches!(again, Err(AdmissionError::Conflict { held: 16, .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AdmissionError {
    /// A name, a size or a list is out of bounds.
    #[error("{0}")]
    Invalid(String),
    /// The name is taken, with another size.
    #[error(
        "`{}` already has {held} KV buckets, not {asked}: release or drop it first, or choose \
         another name",
        text::printable(name, 256)
    )]
    #[non_exhaustive]
    Conflict {
        /// The name.
        name: String,
        /// The buckets that it has.
        held: u64,
        /// The buckets that were asked for.
        asked: u64,
    },
    /// A release may not have been recorded. Ask again.
    #[error("{0}")]
    Unavailable(String),
}

impl Verdict {
    /// Why not, if the answer is no.
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Allow { .. } => None,
            Self::Reject(rejection) => Some(rejection),
        }
    }
}

impl Rejection {
    /// Weir cannot decide now.
    pub(super) fn unavailable(cause: impl std::fmt::Display) -> Self {
        let message = text::printable(&format!("cannot decide now, so ask again: {cause}"), 1024);
        Self::new(ErrorCode::AdmissionUnavailable, message)
    }

    /// What a policy's answer, or its lack of one, means to the caller.
    pub(super) fn of(ruling: Result<wit::Ruling, impl std::fmt::Display>) -> Option<Self> {
        let wit::Rejection { cause, message } = match ruling.map(|ruling| ruling.verdict) {
            Ok(wit::Verdict::Allow) => return None,
            Ok(wit::Verdict::Reject(rejection)) => rejection,
            Err(fault) => return Some(Self::unavailable(fault)),
        };
        let code = match cause {
            Cause::Capacity => ErrorCode::InsufficientKvLeaderReplicaCapacity,
            Cause::DiskLocked => ErrorCode::DiskWriteLocked,
            Cause::Later => ErrorCode::AdmissionUnavailable,
        };
        Some(Self::new(code, text::printable(&message, 1024)))
    }
}

impl Kind {
    pub(super) fn for_policy(self) -> wit::Kind {
        match self {
            Self::Kv => wit::Kind::Kv,
            Self::Log => wit::Kind::Log,
        }
    }
}

pub(super) fn check_name(what: &str, name: &str) -> Result<(), AdmissionError> {
    let problem = if name.is_empty() {
        "is empty: give one".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("has {} bytes: the limit is {MAX_NAME_BYTES}", name.len())
    } else if name.contains(char::is_control) || name.trim() != name {
        let name = text::printable(name, 256);
        format!("`{name}` has a control character, or a space at one end: remove it")
    } else {
        return Ok(());
    };
    Err(AdmissionError::Invalid(format!("the {what} {problem}")))
}

pub(super) fn check_buckets(buckets: u64) -> Result<u32, AdmissionError> {
    u32::try_from(buckets).ok().filter(|&buckets| buckets <= MAX_BUCKETS).ok_or_else(|| {
        AdmissionError::Invalid(format!(
            "{buckets} buckets are too many: the limit is {MAX_BUCKETS}"
        ))
    })
}

/// Fluss allows 200 characters each for a database, a table and a partition.
const MAX_NAME_BYTES: usize = 1024;
/// Fluss numbers buckets with a Java `int`.
const MAX_BUCKETS: u32 = i32::MAX as u32;
