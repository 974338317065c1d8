//! What a server holds to check its writes.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::cell::VerdictCell;
use super::verdict::Verdict;
use crate::{ErrorCode, HostRef, Rejection};

/// The verdict for one class of writes. Get one from `Host::write_gate`. Clones are cheap, and keep
/// the host running.
///
/// ```
/// use weir::write::{Verdict, WriteGate};
///
/// /// Returns once writes may go on.
/// async fn until_open(gate: &WriteGate) {
///     while gate.check() == Verdict::Reject {
///         gate.changed(Verdict::Reject).await;
///     }
/// }
/// ```
#[derive(Clone)]
pub struct WriteGate {
    pub(super) cell: Arc<VerdictCell>,
    pub(super) _host: HostRef,
}

/// A write class that the settings do not name.
///
/// ```
/// let error = weir::Host::builder().build()?.write_gate("bulk").unwrap_err();
/// assert!(error.to_string().contains("weir.write.classes"));
/// # Ok::<(), weir::StartError>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no write class `{class}`: use one of {known}, or add it to `weir.write.classes`")]
pub struct UnknownClassError {
    pub(super) class: String,
    pub(super) known: String,
}

impl WriteGate {
    /// The present verdict: one atomic load, with no lock and no allocation.
    #[inline]
    pub fn check(&self) -> Verdict {
        self.cell.check()
    }

    /// The reason, if writes are refused. While they are not, it costs no more than
    /// [`check`](Self::check). Each rejection counts as a refused write in status.
    #[inline]
    pub fn rejection(&self) -> Option<Rejection> {
        self.rejection_of(0)
    }

    /// [`Self::rejection`] for a write of so many bytes, which then count as refused too.
    #[inline]
    pub fn rejection_of(&self, bytes: u64) -> Option<Rejection> {
        (self.check() == Verdict::Reject)
            .then(|| Rejection::new(ErrorCode::DiskWriteLocked, self.cell.refuse(bytes)))
    }

    /// Counts bytes that were written, for the fact `class.<class>.bytes-per-second`. It is one atomic
    /// addition. [`pace`](Self::pace) and [`Paced`](super::Paced) count by themselves.
    #[inline]
    pub fn count_written(&self, bytes: u64) {
        self.cell.count(bytes);
    }

    /// Waits until the verdict is no longer `from`, and gives the new one. It needs no particular
    /// runtime.
    pub async fn changed(&self, from: Verdict) -> Verdict {
        self.cell.changed(from).await
    }

    /// [`Self::changed`] for a thread. When the time is up it gives the verdict as it is.
    pub fn changed_blocking(&self, from: Verdict, timeout: Duration) -> Verdict {
        self.cell.changed_blocking(from, timeout)
    }

    /// The class's name.
    pub fn class(&self) -> &str {
        &self.cell.class
    }
}

impl fmt::Debug for WriteGate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteGate")
            .field("class", &self.class())
            .field("verdict", &self.cell.peek())
            .finish()
    }
}
