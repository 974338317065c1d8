//! Tells whether a znode still has a change that this host once saw.
//!
//! A znode's stat shows that it was created anew, or that its version went back. That is not enough:
//! after a restore, hosts that know nothing of the loss can write it past its old version, and even
//! zxids are used again. So Weir's znodes carry a [`History`] of who wrote them last. A writer's id
//! lasts for one connection, which no restore survives, so all writes under one id follow from each
//! other.

use serde::{Deserialize, Serialize};
use weir_zookeeper::client::Stat;

/// The latest write of each of the latest writers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct History {
    /// Whoever wrote this version or a later one is listed. Weir 1.0 drops the history when it
    /// writes, and so may a person.
    since: i32,
    /// The oldest first.
    writes: Vec<Write>,
}

/// A writer, and the version that it gave the znode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Write(Writer, i32);

/// The id of one connection's writes, or of a single write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Writer(u32);

/// What a host remembers of one state of a znode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    created_zxid: i64,
    created_unix_ms: i64,
    version: i32,
    /// By the clock of ZooKeeper's leader.
    pub(super) modified_unix_ms: i64,
    last_write: Option<Write>,
}

/// A znode as it is now.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Observed {
    #[default]
    Absent,
    /// It has an alert of its own, and the fix may be to delete it. That is then no loss.
    Unreadable,
    Present(Stat, History),
}

impl Writer {
    pub(super) fn random() -> Self {
        Self(fastrand::u32(..))
    }
}

impl History {
    /// An upper bound on what it adds to a znode's JSON.
    pub(super) const MAX_BYTES: u64 =
        48 + MAX_WRITERS as u64 * "[4294967295,-2147483648],".len() as u64;

    /// The history to store with the write that brings the znode to `version`.
    pub(super) fn with(mut self, writer: Writer, version: i32) -> Self {
        if self.writes.is_empty() {
            self.since = version;
        }
        self.writes.retain(|write| write.0 != writer);
        self.writes.push(Write(writer, version));
        let excess = self.writes.len().saturating_sub(MAX_WRITERS);
        if let Some(Write(_, dropped)) = self.writes.drain(..excess).next_back() {
            self.since = dropped.wrapping_add(1);
        }
        self
    }

    fn lacks(&self, Write(writer, version): Write) -> bool {
        let is_covered = !self.writes.is_empty() && version >= self.since;
        is_covered && !self.writes.iter().any(|write| write.0 == writer && write.1 >= version)
    }
}

impl Observed {
    /// For a znode that has no history.
    pub(super) fn of(stat: Option<Stat>) -> Self {
        stat.map_or(Self::Absent, |stat| Self::Present(stat, History::default()))
    }

    pub(super) fn mark(&self) -> Option<Mark> {
        let Self::Present(stat, history) = self else { return None };
        let Stat { created_zxid, created_unix_ms, version, modified_unix_ms, .. } = *stat;
        let last_write = history.writes.last().copied();
        Some(Mark { created_zxid, created_unix_ms, version, modified_unix_ms, last_write })
    }

    /// Whether the znode does not follow from the state that `mark` was taken of.
    pub(super) fn has_lost(&self, mark: Option<Mark>) -> bool {
        let Some(mark) = mark else { return false };
        match self {
            Self::Absent => true,
            Self::Unreadable => false,
            Self::Present(stat, history) => {
                stat.created_zxid != mark.created_zxid
                    || stat.created_unix_ms != mark.created_unix_ms
                    || stat.version.wrapping_sub(mark.version) < 0
                    || mark.last_write.is_some_and(|write| history.lacks(write))
            }
        }
    }
}

/// A loss is missed only if more writers than this have written since it, and no host noticed.
const MAX_WRITERS: usize = 16;

#[cfg(test)]
mod tests {
    use super::*;

    /// The znode after a write by each of these. Writer 0 keeps no history, as Weir 1.0 does not.
    fn written_by(writers: &[u32]) -> Observed {
        let mut history = History::default();
        for (&writer, version) in writers.iter().zip(1..) {
            history =
                if writer == 0 { <_>::default() } else { history.with(Writer(writer), version) };
        }
        Observed::Present(Stat { version: writers.len() as i32, ..Stat::default() }, history)
    }

    #[test]
    fn no_earlier_state_of_a_znode_is_taken_for_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        for most in 1..40 {
            let writers: Vec<_> = (0..80).map(|_| random.u32(..=most)).collect();
            let now = written_by(&writers);
            assert!((0..=80).all(|then| !now.has_lost(written_by(&writers[..then]).mark())));
        }
    }

    #[test]
    fn an_older_copy_is_noticed_also_after_others_have_written_it_past_its_old_version() {
        let seen = written_by(&[1, 2, 1, 1]).mark();
        assert!(Observed::Absent.has_lost(seen));
        assert!(written_by(&[1, 2, 1]).has_lost(seen));
        assert!(written_by(&[1, 2, 1, 3]).has_lost(seen));
        assert!(written_by(&[[1, 2, 1].as_slice(), &[3; 500]].concat()).has_lost(seen));
        assert!(!Observed::Unreadable.has_lost(seen));
    }

    #[test]
    fn a_history_stays_within_its_bound() {
        let write = |history: History, id| history.with(Writer(u32::MAX - id), i32::MIN);
        let json = serde_json::json!({"history": (0..100).fold(History::default(), write)});
        assert!(json.to_string().len() as u64 <= History::MAX_BYTES, "{json}");
    }
}
