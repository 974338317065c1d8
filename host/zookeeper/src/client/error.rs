//! What can go wrong in a call.

use weir_base::text;
use zookeeper_client::Error;

/// A failed ZooKeeper call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ZkError {
    /// The node, or for a create its parent, is not there.
    #[error("the znode does not exist")]
    NoNode,
    #[error("the znode exists already")]
    NodeExists,
    #[error("the znode has changed since it was read")]
    BadVersion,
    #[error("the znode has children")]
    NotEmpty,
    #[error("the znode's ACL denies access: check `weir.zookeeper.digest` or `.sasl`")]
    NoAuth,
    /// The ensemble does not accept the credentials, or wants some.
    #[error("ZooKeeper refused the login: check `weir.zookeeper.digest` or `.sasl`")]
    AuthFailed,
    /// The request was not sent, because the server would have closed the connection.
    #[error(
        "a request of {bytes} bytes is over the limit of {limit}: \
         raise `jute.maxbuffer` on the servers, then `weir.zookeeper.max-request`"
    )]
    TooLarge { bytes: u64, limit: u64 },
    #[error("cannot reach ZooKeeper at `{address}`: check the address, the quorum and TLS")]
    Unreachable { address: String },
    /// The request was not sent, because there is no connection.
    #[error("there is no connection to ZooKeeper")]
    Disconnected,
    /// The connection broke. A write may or may not have been made.
    #[error("the connection to ZooKeeper was lost")]
    ConnectionLost,
    /// The session ended. A write may or may not have been made.
    #[error("the ZooKeeper session expired")]
    Expired,
    /// No reply came in time. A write may have been made, or may yet be.
    #[error("ZooKeeper did not answer in time")]
    TimedOut,
    #[error(
        "ZooKeeper refuses persistent watches: its servers use `WatchManagerOptimized` (remove \
         `zookeeper.watchManagerName` from their options), or are older than 3.6"
    )]
    NoPersistentWatches,
    /// The address, a credential, a certificate or the shared settings cannot be used.
    #[error("{0}")]
    BadOptions(String),
    /// Any other refusal, such as a quota or a malformed path.
    #[error("ZooKeeper refused the request: {0}")]
    Refused(String),
}

impl ZkError {
    /// Whether the fault is the connection's and not the node's, so that a later try may work.
    pub fn is_transient(&self) -> bool {
        self.is_outcome_unknown() || matches!(self, Self::Disconnected | Self::Unreachable { .. })
    }

    /// Whether a write that failed with this error may still have been made.
    pub fn is_outcome_unknown(&self) -> bool {
        matches!(self, Self::ConnectionLost | Self::Expired | Self::TimedOut)
    }

    // Not a `From`, which would put the crate's type in the public API.
    pub(super) fn of(error: Error) -> Self {
        match error {
            Error::NoNode => Self::NoNode,
            Error::NodeExists => Self::NodeExists,
            Error::BadVersion => Self::BadVersion,
            Error::NotEmpty => Self::NotEmpty,
            Error::NoAuth => Self::NoAuth,
            Error::AuthFailed => Self::AuthFailed,
            Error::SessionExpired | Error::SessionMoved => Self::Expired,
            Error::Timeout | Error::Throttled => Self::TimedOut,
            // Whatever breaks a connection is handed to every call in flight on it.
            Error::ConnectionLoss
            | Error::ClientClosed
            | Error::NoHosts
            | Error::Custom(_)
            | Error::UnexpectedError(_)
            | Error::UnmarshalError { .. } => Self::ConnectionLost,
            Error::BadArguments(&"server error") => Self::Refused(
                "bad arguments; if the address is Weir's proxy, use ZooKeeper's".to_owned(),
            ),
            other => Self::Refused(text::printable(&other.to_string(), 256)),
        }
    }
}
