//! What becomes of the bytes of one connection, with no I/O.
//!
//! The caller offers the bytes that it holds and gets a [`Step`]: how many to pass on as they are,
//! how many to throw away, and what to send in their place. Traffic that needs no change is passed
//! straight from the caller's buffer.
//!
//! Clients match each reply to their oldest request, so the relay never answers by itself. It
//! sends the server a cheap stand-in for a refused write, and rewrites the reply to that. The
//! server thus keeps the order, supplies a true zxid, and hears that the session is alive.

mod check;
mod ephemerals;
#[cfg(any(test, feature = "testing"))]
pub(crate) mod fuzz;
mod oversized;
mod pending;
mod replies;
mod requests;
#[cfg(test)]
mod tests;
pub(crate) mod write;

use std::time::{Duration, Instant};

use self::ephemerals::Ephemerals;
use self::pending::Pending;
use self::replies::Replies;
use self::requests::Requests;
pub(crate) use self::write::Question;
use crate::finding::Finding;
use crate::memory::Loan;
use crate::rules::Rules;
use crate::wire::{self, PREFIX};

/// Frames up to this length are looked at whole. It covers any handshake, and any usual path.
const SMALL_FRAME: usize = 8192;

/// The state of one connection.
#[derive(Debug)]
pub(crate) struct Relay {
    requests: Requests,
    replies: Replies,
    session: Session,
}

/// State that the request and reply directions share.
#[derive(Debug)]
struct Session {
    pending: Pending,
    ephemerals: Ephemerals,
    timeout: Option<Duration>,
    client_is_behind: bool,
}

/// What to do with the front of the input, in this order. The rest must be offered again.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) pass: usize,
    pub(crate) discard: usize,
    pub(crate) insert: Vec<u8>,
}

/// What must come before more requests can be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// More bytes. At most [`SMALL_FRAME`] and a prefix are left with the caller meanwhile.
    Input,
    /// The rest of a write, which must be offered whole and has this many bytes.
    WholeWrite(usize),
    /// Replies from the server.
    Replies,
    /// An observer that can answer.
    Policy,
}

/// What the relay needs from outside in order to take a step.
pub(crate) struct StepContext<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) observer: &'a dyn RelayObserver,
    pub(crate) now: Instant,
}

/// Answers a relay's questions, and receives its events.
pub(crate) trait RelayObserver {
    /// Whether a question can be asked now. If not, the write waits.
    fn can_answer(&self) -> bool;
    /// Asks the policy. The relay enforces the hard limits whatever the answer is.
    fn ask(&self, question: Question<'_>, now: Instant) -> Verdict;
    /// Whether the server can list a session's ephemeral znodes, as far as is known.
    fn lists_ephemerals(&self) -> bool;
    fn on_event(&self, event: Event<'_>, rules: &Rules);
}

/// What the policy says of a write.
#[derive(Debug)]
pub(crate) enum Verdict {
    Allow,
    Warn { message: String, ms_to_limit: Option<u64> },
    Reject(String),
}

/// Something that a relay saw or did.
#[derive(Debug)]
pub(crate) enum Event<'a> {
    /// A write to this path passed, with no finding.
    Allowed(&'a [u8]),
    /// The policy refused a write that is exempt from it.
    Exempt,
    /// A delete of this path is on its way.
    Deleting(&'a [u8]),
    /// The data at this path was read, and was within the readers' limit.
    Read(&'a [u8]),
    /// A refusal or a warning.
    Found(Finding),
    /// The names under `parent` grew or shrank by `bytes`.
    ChildrenChanged { parent: &'a [u8], bytes: i64 },
    /// The server listed the children of `parent`, whose names take `bytes`.
    ChildrenListed { parent: &'a [u8], bytes: u64 },
    /// The client read the ensemble's true addresses.
    ConfigRead,
    /// The server is older than 3.6.
    EphemeralsUnlisted,
}

/// How a client begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handshake {
    /// With a handshake of this many bytes, prefix included.
    Session { bytes: usize, resumed: bool },
    /// With a four-letter word.
    FourLetterWord,
    /// With TLS, which the proxy cannot see into.
    Tls,
    /// With something that no server would take.
    Garbage,
}

/// The server sent something that is not a frame, so its replies cannot be separated any more.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the member's reply is not in ZooKeeper's protocol")]
pub(crate) struct NotZooKeeperError;

impl Handshake {
    /// Returns `None` until enough of the client's first bytes have come.
    pub(crate) fn of(input: &[u8]) -> Option<Self> {
        let first: &[u8; PREFIX] = input.first_chunk()?;
        if first.iter().all(u8::is_ascii_lowercase) {
            return Some(Self::FourLetterWord);
        }
        if let [0x16, 0x03, ..] = first {
            return Some(Self::Tls);
        }
        match usize::try_from(wire::int_at(input, 0)?) {
            Ok(length) if length <= SMALL_FRAME => {
                let frame = input.get(..PREFIX + length)?;
                let resumed = wire::header::resumes_session(frame);
                Some(Self::Session { bytes: frame.len(), resumed })
            }
            _ => Some(Self::Garbage),
        }
    }
}

impl Relay {
    /// The caller sends a session's handshake to the server itself, and offers what follows it.
    /// `loan` pays for the list of unanswered requests.
    pub(crate) fn new(handshake: Handshake, loan: Loan) -> Self {
        let (requests, replies, resumed) = match handshake {
            Handshake::Session { resumed, .. } => {
                (Requests::after_handshake(), Replies::Handshake, resumed)
            }
            _ => (Requests::opaque(), Replies::Opaque, false),
        };
        let session = Session {
            pending: Pending::new(loan),
            ephemerals: Ephemerals::new(resumed),
            timeout: None,
            client_is_behind: false,
        };
        Self { requests, replies, session }
    }

    /// Takes bytes from the client.
    pub(crate) fn on_requests(&mut self, input: &[u8], context: &StepContext<'_>) -> Step {
        self.requests.advance(input, &mut self.session, context)
    }

    /// Takes bytes from the server.
    pub(crate) fn on_replies(
        &mut self,
        input: &[u8],
        context: &StepContext<'_>,
    ) -> Result<Step, NotZooKeeperError> {
        self.replies.advance(input, &mut self.session, context)
    }

    /// Why the last step with requests was idle, if it was.
    pub(crate) fn need(&self) -> Need {
        if self.awaits_replies() { Need::Replies } else { self.requests.need() }
    }

    /// Whether no more requests are taken until the server has answered some.
    pub(crate) fn awaits_replies(&self) -> bool {
        self.requests.is_between_frames() && self.session.awaits_replies()
    }

    /// Says whether replies are stuck because the client is not taking them. It may read no more
    /// until its requests are taken, so those must not wait for a reply meanwhile.
    pub(crate) fn set_client_behind(&mut self, behind: bool) {
        self.session.client_is_behind = behind;
        if behind {
            self.session.ephemerals.set_awaited(false);
        }
    }

    /// What the server granted, once it has.
    pub(crate) fn session_timeout(&self) -> Option<Duration> {
        self.session.timeout
    }
}

impl Session {
    fn awaits_replies(&self) -> bool {
        if self.client_is_behind {
            return self.pending.is_out_of_reserve();
        }
        self.pending.is_full() || self.ephemerals.is_awaited()
    }
}

impl Step {
    fn pass(bytes: usize) -> Self {
        Self { pass: bytes, ..Self::default() }
    }

    /// Whether nothing can be done until more has come.
    pub(crate) fn is_idle(&self) -> bool {
        self.pass == 0 && self.discard == 0 && self.insert.is_empty()
    }
}
