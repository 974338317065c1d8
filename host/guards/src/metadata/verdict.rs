//! The answer to a commit, as callers see it.

use std::fmt;
use std::time::Duration;

use weir_engine::decision::metadata as decision;

use crate::{ErrorCode, Rejection};

/// Whether, and how, a commit may be applied.
///
/// ```
/// use weir::metadata::Verdict;
///
/// fn batches(verdict: Verdict, items: u64) -> Result<Vec<u64>, weir::Rejection> {
///     match verdict {
///         Verdict::Allow | Verdict::Warn(_) => Ok(vec![items]),
///         Verdict::Split(batches) => Ok(batches),
///         Verdict::Reject(rejection) => Err(rejection),
///     }
/// }
/// assert_eq!(batches(Verdict::Allow, 7), Ok(vec![7]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// Apply it as it is.
    Allow,
    /// Apply it as it is. An operator should check it.
    Warn(Warning),
    /// Apply it as batches of this many items each, in order. Each is within the limits.
    Split(Vec<u64>),
    /// Apply none of it.
    Reject(Rejection),
}

/// Why an operator should check a commit. It displays as its message.
///
/// ```
/// use weir::metadata::{Commit, Item, Verdict};
///
/// # let dir = tempfile::tempdir()?;
/// # let host = weir::Host::builder().data_dir(dir.path()).build()?;
/// let commit = Commit::atomic("kraft", [Item::new(9_000, 400_000)]);
/// let Verdict::Warn(warning) = host.metadata().check(&commit)? else { panic!("it is near") };
/// assert!(warning.message().contains("90% of the limit"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    message: String,
    time_to_limit: Option<Duration>,
}

impl Warning {
    /// Which limit is near, and what to do about it.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// When a limit will be met, if commits of this name keep growing as they have.
    pub fn time_to_limit(&self) -> Option<Duration> {
        self.time_to_limit
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Verdict {
    /// Why not, if the answer is no.
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Allow | Self::Warn(_) | Self::Split(_) => None,
            Self::Reject(rejection) => Some(rejection),
        }
    }

    pub(super) fn of(verdict: decision::Verdict) -> Self {
        match verdict {
            decision::Verdict::Allow => Self::Allow,
            decision::Verdict::Warn(decision::Warning { message, ms_to_limit }) => {
                let time_to_limit = ms_to_limit.map(Duration::from_millis);
                Self::Warn(Warning { message, time_to_limit })
            }
            decision::Verdict::Split(batches) => Self::Split(batches),
            decision::Verdict::Reject(message) => {
                Self::Reject(Rejection::new(ErrorCode::MetadataTooLarge, message))
            }
        }
    }
}
