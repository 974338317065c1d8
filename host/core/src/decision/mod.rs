//! The five decisions as the host sees them: the types of `wit/`, and what makes an answer unfit.
//!
//! The types are written out, not generated, because their JSON is a stored format (the decision
//! log) and one that people type (policy cases). Loading a module checks them against its WIT.

pub(crate) mod admission;
pub(crate) mod backoff;
pub(crate) mod configure;
pub(crate) mod metadata;
pub(crate) mod retention;
pub(crate) mod write;

use std::fmt::{self, Debug};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmtime::component::{Lift, Lower};

/// The version of `weir:policy` that this host speaks.
pub(crate) const WIT_VERSION: &str = "1.0.0";

/// One kind of question that a policy answers.
pub(crate) trait Decision: Send + Sync + 'static {
    type Input: Value + Lower;
    type Answer: Value + Lift;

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

    /// Whether two answers come to the same, for a shadow or a replay. Wording need not count.
    fn agree(one: &Self::Answer, other: &Self::Answer) -> bool {
        one == other
    }

    /// What an answer comes to, so that the decision log can leave out its repeats. `None`, the
    /// default, means that it is always logged.
    fn gist(_input: &Self::Input, _answer: &Self::Answer) -> Option<Gist> {
        None
    }
}

/// A decision is a repeat if the last one on its subject had the same state. Both are hashes, so
/// that remembering a long list costs no more than a short one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gist {
    pub(crate) subject: u64,
    pub(crate) state: u64,
}

impl Gist {
    fn of(subject: impl Hash, state: impl Hash) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Self { subject: hasher.hash_one(subject), state: hasher.hash_one(state) }
    }
}

/// What inputs and answers have in common.
pub(crate) trait Value:
    Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<T> Value for T where
    T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

/// What happens when a module's call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnFault {
    /// The previous module answers, then the built-in. One that keeps faulting is rolled back.
    FallBack,
    /// Nobody answers, since another policy could admit or drop what this one would not.
    Abstain,
}

/// Names a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DecisionKind {
    /// May a class of writes go on?
    Write,
    /// May something be created, or may a server lead?
    Admission,
    /// How long should a writer wait?
    Backoff,
    /// Is this metadata small enough?
    Metadata,
    /// Which snapshots may go?
    Retention,
}

/// Runs `$body` with `$D` bound to the [`Decision`] that a [`DecisionKind`] names.
macro_rules! with_decision {
    ($kind:expr, $D:ident => $body:expr) => {{
        use $crate::decision::{self as d, DecisionKind as Kind};
        match $kind {
            Kind::Write => {
                type $D = d::write::Write;
                $body
            }
            Kind::Admission => {
                type $D = d::admission::Admission;
                $body
            }
            Kind::Backoff => {
                type $D = d::backoff::Backoff;
                $body
            }
            Kind::Metadata => {
                type $D = d::metadata::Metadata;
                $body
            }
            Kind::Retention => {
                type $D = d::retention::Retention;
                $body
            }
        }
    }};
}
pub(crate) use with_decision;

impl DecisionKind {
    /// Every decision.
    pub const ALL: &[Self] =
        &[Self::Write, Self::Admission, Self::Backoff, Self::Metadata, Self::Retention];

    /// The name in WIT, file names, settings and status.
    pub fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Admission => "admission",
            Self::Backoff => "backoff",
            Self::Metadata => "metadata",
            Self::Retention => "retention",
        }
    }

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
#[error("no such decision: choose write, admission, backoff, metadata or retention")]
#[non_exhaustive]
pub struct UnknownDecisionError;

impl FromStr for DecisionKind {
    type Err = UnknownDecisionError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or(UnknownDecisionError)
    }
}

/// Refuses a guest's text that is longer than the WIT allows.
fn check_message(message: &str) -> Result<(), String> {
    match message.len() {
        ..=MAX_MESSAGE_BYTES => Ok(()),
        bytes => {
            Err(format!("its message has {bytes} bytes, and the limit is {MAX_MESSAGE_BYTES}"))
        }
    }
}

const MAX_MESSAGE_BYTES: usize = 1024;
