//! What happens to the writes of one class.

use std::path::PathBuf;
use std::sync::Arc;

use weir_engine::call::WriterVerdict;
use weir_engine::decision::write;

/// What happens to a class's writes at the moment.
///
/// ```
/// use weir::write::Verdict;
///
/// fn rate(verdict: Verdict) -> Option<u64> {
///     match verdict {
///         Verdict::Allow => None,
///         Verdict::Throttle { bytes_per_second } => Some(bytes_per_second),
///         Verdict::Reject => Some(0),
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// They pass.
    Allow,
    /// They pass, but all writers of the class together should keep to this rate.
    Throttle {
        /// At least 1.
        bytes_per_second: u64,
    },
    /// They are refused. [`WriteGate::rejection`](super::WriteGate::rejection) says why.
    Reject,
}

impl From<&write::Verdict> for Verdict {
    fn from(decided: &write::Verdict) -> Self {
        match decided {
            write::Verdict::Allow => Self::Allow,
            write::Verdict::Throttle(rate) => Self::Throttle { bytes_per_second: *rate },
            write::Verdict::Reject(_) => Self::Reject,
        }
    }
}

pub(super) type FolderVerdicts = Vec<(PathBuf, Verdict)>;

/// One class's verdict, for a listener.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassVerdict {
    pub(crate) class: String,
    pub(crate) verdict: Verdict,
    /// Empty unless it is a rejection.
    pub(crate) message: Arc<str>,
    /// Empty unless each folder has a verdict of its own. `verdict` is then the strictest.
    pub(crate) folders: FolderVerdicts,
    /// Its tables or topics that have a verdict of their own, sorted by name.
    pub(crate) writers: Vec<(String, WriterVerdict)>,
}

impl ClassVerdict {
    /// The verdict on the volume that has these folders.
    pub(super) fn on(&self, dirs: &[PathBuf]) -> Verdict {
        let own = self.folders.iter().find(|(folder, _)| dirs.contains(folder));
        own.map_or(self.verdict, |&(_, verdict)| verdict)
    }
}
