//! The five decisions as the host sees them: the types of `wit/`, and what makes an answer invalid.
//!
//! The types are written out, not generated, because their JSON is a stored format (the decision
//! log) and one that people type (policy cases). Loading a module checks them against its WIT.

#![expect(missing_docs, reason = "the files of `wit/` document these types")]

pub mod admission;
pub mod backoff;
pub mod configure;
pub mod metadata;
pub mod retention;
pub(crate) mod wit;
pub mod write;

use std::fmt::{self, Debug};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmtime::component::{Lift, Lower};
use weir_base::settings::kind::{Optional, Text, either};
use weir_base::settings::{Key, Spec};

use crate::call::Requests;

/// The latest version of `weir:policy` that this host speaks.
pub(crate) const WIT_VERSION: &str = "1.1.0";

/// One kind of question that a policy answers.
pub trait Decision: Send + Sync + 'static {
    type Input: Lower + Clone + Serialize + DeserializeOwned + Send + Sync;
    type Answer: Lift + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync;

    const KIND: DecisionKind;
    const ON_FAULT: OnFault;
    /// The module that is built from `policies/`.
    const BUILTIN: &'static [u8];

    /// Ordinary inputs that a module must answer before it may serve.
    fn trials() -> Vec<Self::Input>;

    /// Says why an answer is out of bounds, which counts as a fault.
    fn check(input: &Self::Input, answer: &Self::Answer) -> Result<(), String>;

    /// The length of the input's lists. Each element adds to the call's fuel.
    fn elements(input: &Self::Input) -> usize;

    /// The input with half of its lists, to find a size that a module can handle. None if they are
    /// never long.
    fn halved(_input: &Self::Input) -> Option<Self::Input> {
        None
    }

    /// What a guest's clock and random numbers follow from.
    fn seed(input: &Self::Input) -> Seed;

    /// Says why something that the module asked for besides its answer is out of bounds.
    fn check_requests(_input: &Self::Input, _requests: &Requests) -> Result<(), String> {
        Ok(())
    }

    /// Whether two answers mean the same, for a shadow or a replay. Wording need not count.
    fn agree(one: &Self::Answer, other: &Self::Answer) -> bool {
        one == other
    }

    /// A summary of an answer, so that the decision log can leave out its repeats. `None`, the
    /// default, means that it is always logged.
    fn dedup_key(_input: &Self::Input, _answer: &Self::Answer) -> Option<DedupKey> {
        None
    }
}

/// The time of an input, and what sets it apart from others of the same millisecond. Logs are
/// replayed by later releases, so how it follows from an input must never change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seed {
    pub(crate) unix_ms: u64,
    pub(crate) salt: u64,
}

impl Seed {
    fn of(unix_ms: u64, subject: &str) -> Self {
        Self { unix_ms, salt: crc32fast::hash(subject.as_bytes()).into() }
    }
}

/// A decision is a repeat if the last one on its subject had the same state. Both are hashes, so
/// that remembering a long list costs no more than a short one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DedupKey {
    pub(crate) subject: u64,
    pub(crate) state: u64,
}

impl DedupKey {
    fn of(subject: impl Hash, state: impl Hash) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Self { subject: hasher.hash_one(subject), state: hasher.hash_one(state) }
    }

    /// The same subject, with more that tells its states apart.
    pub(crate) fn and(self, more: impl Hash) -> Self {
        Self { state: Self::of((), (self.state, more)).state, ..self }
    }
}

/// What happens when a module's call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFault {
    /// The previous module answers, then the built-in. One that keeps faulting is rolled back.
    FallBack,
    /// Nobody answers, since another policy could admit or drop what this one would not.
    Abstain,
}

/// Declares [`DecisionKind`] and all that follows from the list of decisions.
macro_rules! decisions {
    ($($(#[$doc:meta])* $kind:ident = $name:literal in $module:ident,)+) => {
        /// Names a decision.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum DecisionKind {
            $($(#[$doc])* #[serde(rename = $name)] $kind,)+
        }

        impl DecisionKind {
            /// Every decision.
            pub const ALL: &[Self] = &[$(Self::$kind),+];
            const NAMES: &[&str] = &[$($name),+];

            /// The name in WIT, file names, settings and status.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)+
                }
            }
        }

        /// The families of keys that only a policy understands.
        pub const KEYS: &[Spec] = &[$(
            Key::of::<Optional<Text>>(
                concat!("weir.policy.", $name, ".<key>"),
                concat!("Given to the `", $name, "` policy."),
            ).shared().policy($name).spec()
        ),+];

        /// Runs `$body` with `$D` bound to the [`Decision`] that a [`DecisionKind`] names.
        macro_rules! with_decision {
            ($which:expr, $D:ident => $body:expr) => {
                match $which {
                    $(DecisionKind::$kind => {
                        type $D = crate::decision::$module::$kind;
                        $body
                    })+
                }
            };
        }
        pub(crate) use with_decision;
    };
}

decisions! {
    /// May a class of writes go on?
    Write = "write" in write,
    /// May something be created, or may a server lead?
    Admission = "admission" in admission,
    /// How long should a writer wait?
    Backoff = "backoff" in backoff,
    /// Is this metadata small enough?
    Metadata = "metadata" in metadata,
    /// Which snapshots may go?
    Retention = "retention" in retention,
}

impl DecisionKind {
    /// The built-in policy's module.
    pub fn builtin(self) -> &'static [u8] {
        with_decision!(self, D => D::BUILTIN)
    }
}

impl fmt::Display for DecisionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no decision has.
#[derive(Debug, thiserror::Error)]
#[error("no such decision: choose {}", either(DecisionKind::NAMES))]
#[non_exhaustive]
pub struct UnknownDecisionError;

impl FromStr for DecisionKind {
    type Err = UnknownDecisionError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or(UnknownDecisionError)
    }
}

fn first_half<T: Clone>(list: &[T]) -> Vec<T> {
    list.iter().take(list.len() / 2).cloned().collect()
}

/// Refuses a guest's text that is longer than the WIT allows.
fn check_message(message: &str) -> Result<(), String> {
    let bytes = message.len();
    if bytes > MAX_MESSAGE_BYTES {
        return Err(format!("its message has {bytes} bytes, and the limit is {MAX_MESSAGE_BYTES}"));
    }
    Ok(())
}

const MAX_MESSAGE_BYTES: usize = 1024;
