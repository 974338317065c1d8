//! Why the proxy refused something, or warns of it. A ZooKeeper error carries no message, so
//! these are all that an operator has.

use serde::{Deserialize, Serialize};
use weir_base::text;

use crate::rules::{MAX_EPHEMERAL_BYTES, MAX_REPLY, MAX_REQUEST};

/// Something that the proxy refused, would have refused, or warns of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The znode.
    pub path: String,
    /// Which limit it concerns.
    pub reason: Reason,
    /// What the proxy did.
    pub outcome: Outcome,
    /// The size, measured as `limit` measures it.
    pub bytes: u64,
    /// The largest size that passes.
    pub limit: u64,
    /// When the limit will be met at the present growth.
    pub seconds_to_limit: Option<f64>,
    /// The cause and the fix.
    pub message: String,
}

/// Which limit a [`Finding`] concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "FindingReason"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The request is larger than the servers take.
    RequestSize,
    /// Readers could not read the data back.
    Unreadable,
    /// The reply to the write would be larger than the client takes.
    WriteReplySize,
    /// The reply to a read is larger than the client takes.
    ReadReplySize,
    /// The session has too many ephemeral znodes to close safely.
    Ephemerals,
    /// The list of children nears what readers take.
    ChildList,
    /// The policy rejected the write, or warned of it.
    Policy,
}

/// What the proxy did about a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "FindingOutcome"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The request passed, with a warning.
    Warned,
    /// The request passed only because the mode is `observe`.
    WouldRefuse,
    /// The client got an error.
    Refused,
}

/// What a [`Reason`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Write,
    Read,
    ChildList,
}

impl Reason {
    /// The name in logs, status and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::RequestSize => "request_size",
            Self::Unreadable => "unreadable",
            Self::WriteReplySize => "write_reply_size",
            Self::ReadReplySize => "read_reply_size",
            Self::Ephemerals => "ephemerals",
            Self::ChildList => "child_list",
            Self::Policy => "policy",
        }
    }

    pub(crate) fn subject(self) -> Subject {
        match self {
            Self::ReadReplySize => Subject::Read,
            Self::ChildList => Subject::ChildList,
            _ => Subject::Write,
        }
    }
}

impl Outcome {
    pub(crate) fn of_violation(enforced: bool) -> Self {
        if enforced { Self::Refused } else { Self::WouldRefuse }
    }

    /// The name in logs, status and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warned => "warned",
            Self::WouldRefuse => "would_refuse",
            Self::Refused => "refused",
        }
    }
}

impl Finding {
    /// A warning, until it is given another outcome.
    pub(crate) fn new(
        reason: Reason,
        path: String,
        bytes: u64,
        limit: u64,
        message: String,
    ) -> Self {
        let (path, outcome) = (shown(path.as_bytes()), Outcome::Warned);
        Self { path, reason, outcome, bytes, limit, seconds_to_limit: None, message }
    }

    pub(crate) fn request(path: String, bytes: u64, limit: u64) -> Self {
        let fix = "store less in one request, or raise jute.maxbuffer on every server and then \
                    this setting";
        Self::over(Reason::RequestSize, path, bytes, limit, ["the write to", MAX_REQUEST, fix])
    }

    /// A request of this kind, which stores no data.
    pub(crate) fn other_request(kind: &str, path: String, bytes: u64, limit: u64) -> Self {
        let fix = "send less in one request, or raise jute.maxbuffer on every server and then this \
                   setting";
        let what = format!("the {kind} request for");
        Self::over(Reason::RequestSize, path, bytes, limit, [&what, MAX_REQUEST, fix])
    }

    pub(crate) fn unreadable(path: String, bytes: u64, limit: u64) -> Self {
        let fix = "store less, or raise jute.maxbuffer on every reader and then this setting";
        let what = "the reply that would read back";
        Self::over(Reason::Unreadable, path, bytes, limit, [what, MAX_REPLY, fix])
    }

    pub(crate) fn write_reply(path: String, bytes: u64, limit: u64) -> Self {
        let fix = "put fewer operations in one multi, or raise jute.maxbuffer on the client and \
                    then this setting";
        let what = "the reply to the write to";
        Self::over(Reason::WriteReplySize, path, bytes, limit, [what, MAX_REPLY, fix])
    }

    pub(crate) fn read_reply(path: String, bytes: u64, limit: u64) -> Self {
        let fix = "shrink the znode or its list of children, or raise jute.maxbuffer on every \
                    reader and then this setting; the servers' limit does not affect this";
        let what = "the reply to the read of";
        Self::over(Reason::ReadReplySize, path, bytes, limit, [what, MAX_REPLY, fix])
    }

    pub(crate) fn ephemerals(path: String, bytes: u64, limit: u64) -> Self {
        let fix = "closing such a session could stop the ensemble, so delete some of its \
                    ephemeral znodes or spread them over more sessions";
        let what = "the session's list of ephemeral paths with";
        Self::over(Reason::Ephemerals, path, bytes, limit, [what, MAX_EPHEMERAL_BYTES, fix])
    }

    /// `bytes` is only what the proxy has seen the session create.
    pub(crate) fn uncounted_ephemerals(path: String, bytes: u64, limit: u64, code: i32) -> Self {
        let mut finding = Self::new(Reason::Ephemerals, path, bytes, limit, String::new());
        finding.message = format!(
            "the session's list of ephemeral paths with `{}` may be over the limit of {limit} \
             ({MAX_EPHEMERAL_BYTES}), and the member answered the request to count them with \
             error {code}; try again, and check whether the member is overloaded",
            finding.path
        );
        finding
    }

    pub(crate) fn child_list(path: String, bytes: u64, limit: u64) -> Self {
        let mut finding = Self::new(Reason::ChildList, path, bytes, limit, String::new());
        finding.message = format!(
            "listing the children of `{}` takes about {bytes} bytes, and readers accept at most \
             {limit} ({MAX_REPLY}); delete children or spread them over more parents",
            finding.path
        );
        finding
    }

    fn over(reason: Reason, path: String, bytes: u64, limit: u64, words: [&str; 3]) -> Self {
        let [what, setting, fix] = words;
        let mut finding = Self::new(reason, path, bytes, limit, String::new());
        finding.message = format!(
            "{what} `{}` takes {bytes} bytes, {} over the limit of {limit} ({setting}); {fix}",
            finding.path,
            bytes.saturating_sub(limit)
        );
        finding
    }

    pub(crate) fn with_forecast(self, ms_to_limit: Option<u64>) -> Self {
        Self { seconds_to_limit: ms_to_limit.map(|ms| ms as f64 / 1000.0), ..self }
    }

    /// Says that the readers' limit is a guess.
    pub(crate) fn assumed(mut self) -> Self {
        self.message.push_str(" (it is unset, so the Java client's default is assumed)");
        self
    }
}

/// A path as it appears in a [`Finding`].
pub(crate) fn shown(path: &[u8]) -> String {
    text::printable(&String::from_utf8_lossy(path), 256)
}
