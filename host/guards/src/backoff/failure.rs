//! Why a write failed, as far as waiting is concerned.

use std::sync::LazyLock;

use weir_engine::decision::backoff::Cause;

use super::fluss_errors::{self, ERRORS};
use crate::ErrorCode;

const OWN_ERRORS: [ErrorCode; 2] = [ErrorCode::AdmissionUnavailable, ErrorCode::MetadataTooLarge];

/// Each code under the [`letters`] of its names, made once: a retry storm asks for them often.
static CODES_BY_LETTERS: LazyLock<Vec<(String, i32)>> = LazyLock::new(|| {
    let fluss = ERRORS.iter().rev().flat_map(|&(code, name, class)| [(code, name), (code, class)]);
    let own = OWN_ERRORS.map(|error| (error.code(), error.name()));
    fluss.chain(own).map(|(code, name)| (letters(name), code)).collect()
});

/// Why a write failed: which gate that closes, and whether the table's metadata is stale.
///
/// ```
/// use weir::backoff::Failure;
///
/// let moved = Failure::from_name("NOT_LEADER_OR_FOLLOWER").unwrap();
/// assert!(moved.is_retriable() && moved.means_stale_metadata());
/// assert_eq!(Failure::from_code(12), Some(moved));
/// assert!(!Failure::from_name("RECORD_TOO_LARGE_EXCEPTION").unwrap().is_retriable());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(super) code: Option<i32>,
    /// `None` for a final error.
    pub(super) gate: Option<Cause>,
    stale_metadata: bool,
}

impl Failure {
    /// A retriable error that has no code of Fluss's, such as a timeout in another protocol.
    pub const RETRIABLE: Self =
        Self { code: None, gate: Some(Cause::Retry), stale_metadata: false };

    /// A retriable error after which the leader must be looked up again, such as a lost connection.
    pub const LEADER_LOST: Self = Self { stale_metadata: true, ..Self::RETRIABLE };

    /// The error that Fluss, or Weir, knows by this number.
    pub fn from_code(code: i32) -> Option<Self> {
        Self::find(|known, _| known == code)
    }

    /// The error that Fluss, or Weir, knows by this constant or Java class. Case, punctuation, a
    /// package and a last `Exception` do not matter.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::find(|_, known| known == name).or_else(|| {
            let name = letters(name);
            let &(_, code) = CODES_BY_LETTERS.iter().find(|(known, _)| *known == name)?;
            Self::from_code(code)
        })
    }

    /// Whether the same write may succeed later. A final error closes no gate.
    pub fn is_retriable(self) -> bool {
        self.gate.is_some()
    }

    /// Whether the client should look the table's leaders up again.
    pub fn means_stale_metadata(self) -> bool {
        self.stale_metadata
    }

    /// The name that `unknown` is a misspelling of, among the errors with a gate of their own. To
    /// treat it as any other retriable error would cut the writer's waits to a tenth.
    pub fn likely_name(unknown: &str) -> Option<&'static str> {
        let unknown = letters(unknown);
        let has_own_gate = |code| fluss_errors::gate_of(code).is_some_and(|it| it != Cause::Retry);
        let errors = ERRORS.iter().filter(|&&(code, ..)| has_own_gate(code));
        errors
            .map(|&(_, name, _)| name)
            .find(|name| strsim::damerau_levenshtein(&letters(name), &unknown) <= 2)
    }

    fn find(matches: impl Fn(i32, &str) -> bool) -> Option<Self> {
        // From the end, where the errors of an overloaded server are.
        let fluss = ERRORS.iter().rfind(|&&(code, name, _)| matches(code, name));
        fluss.map(|&(code, ..)| Self::of_fluss(code)).or_else(|| {
            OWN_ERRORS.into_iter().find(|error| matches(error.code(), error.name())).map(Self::from)
        })
    }

    fn of_fluss(code: i32) -> Self {
        Self {
            code: Some(code),
            gate: fluss_errors::gate_of(code),
            stale_metadata: fluss_errors::means_stale_metadata(code),
        }
    }
}

impl From<ErrorCode> for Failure {
    fn from(error: ErrorCode) -> Self {
        let failure = Self::of_fluss(error.code());
        Self { gate: failure.gate.or(error.is_retriable().then_some(Cause::Retry)), ..failure }
    }
}

fn letters(name: &str) -> String {
    // Java prints an exception as its class, a colon and its message.
    let name = name.split_once(": ").map_or(name, |(class, _)| class);
    let class = name.rsplit('.').next().unwrap_or(name);
    let class = class.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_uppercase();
    class.trim_end_matches("EXCEPTION").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leads_to_its_own_code() {
        for &(code, name, class) in ERRORS {
            assert_eq!(Failure::from_name(class).unwrap().code, Some(code), "{class}");
            assert_eq!(Failure::from_name(name).unwrap().code, Some(code), "{name}");
            assert_eq!(Failure::from_name(&name.to_lowercase()), Failure::from_code(code));
        }
    }

    #[test]
    fn errors_close_the_gates_that_they_do_in_fluss() {
        for (name, gate, stale) in [
            ("DISK_WRITE_LOCKED", Some(Cause::DiskLocked), false),
            ("STORAGE_BACKPRESSURE", Some(Cause::Pressure), false),
            ("REQUEST_TIME_OUT", Some(Cause::Retry), false),
            ("org.apache.fluss.exception.DiskWriteLockedException", Some(Cause::DiskLocked), false),
            ("RecordTooLargeException", None, false),
            ("org.apache.fluss.exception.PartitionNotExistException: db.t is gone", None, false),
            ("NOT_ENOUGH_REPLICAS", Some(Cause::Retry), false),
            ("NETWORK_EXCEPTION", Some(Cause::Retry), true),
            ("LEADER_NOT_AVAILABLE_EXCEPTION", Some(Cause::Retry), true),
            ("INVALID_BUCKET_ROUTING", None, true),
            ("INSUFFICIENT_KV_LEADER_REPLICA_CAPACITY", None, false),
            ("UNKNOWN_SERVER_ERROR", None, false),
            ("ADMISSION_UNAVAILABLE", Some(Cause::Retry), false),
            ("METADATA_TOO_LARGE", None, false),
        ] {
            let failure = Failure::from_name(name).unwrap();
            assert_eq!((failure.gate, failure.stale_metadata), (gate, stale), "{name}");
        }
        assert_eq!([0, 75].map(Failure::from_code), [None, None]);
        assert_eq!(["", "_EXCEPTION", "ééééé€"].map(Failure::from_name), [None; 3]);
    }

    #[test]
    fn only_typos_that_would_change_the_gate_are_caught() {
        for typo in ["DISK_WRITE_LOCK", "disk-writes-locked", "a.b.DiskWriteLockException"] {
            assert_eq!(Failure::likely_name(typo), Some("DISK_WRITE_LOCKED"));
        }
        assert_eq!(Failure::likely_name("REQUEST_TIMED_OUT"), None);
    }
}
