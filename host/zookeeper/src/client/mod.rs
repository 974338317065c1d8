//! A thin wrapper around `zookeeper-client` that exposes none of its types.
//!
//! It adds what that crate leaves to its callers: a new session after expiry, a bound on every
//! call's time, and a size check on every write, since a server answers an oversized request by
//! closing the connection. Paths are absolute, and below the connect string's chroot.

mod calls;
mod connection;
mod endpoints;
mod error;
mod link;
mod mirror;
mod multi;
mod network;
mod options;
#[cfg(feature = "testing")]
pub mod simulated;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use calls::{Mode, Node, Stat};
pub use error::ZkError;
pub use link::State;
use link::{Link, Publisher, Reconnector};
pub use mirror::{Interest, Mirror, Reading, Tree};
pub use multi::Op;
pub use options::Options;
use tokio::runtime::Handle;
use tokio::sync::watch as channel;
pub use watch::Watch;
use weir_base::supervisor;

/// A connection to an ensemble that is kept alive until it is closed or its last clone is dropped.
///
/// Calls fail at once with [`ZkError::Disconnected`] while there is no connection: nothing is
/// queued for later. A service runs in a loop of [`connected`](Self::connected), making its watches
/// and ephemeral nodes, reading what it needs, and following the watches until they end.
#[derive(Clone)]
pub struct Session(Arc<SessionInner>);

struct SessionInner {
    options: Options,
    max_request: AtomicU64,
    link: channel::Receiver<Link>,
    state: channel::Receiver<State>,
    closing: channel::Sender<bool>,
}

impl Session {
    /// Starts to connect in the background. Only options that can never work are an error.
    pub fn spawn(options: Options, runtime: &Handle) -> Result<Self, ZkError> {
        options.connector()?;
        let (session, publisher) = Self::unconnected(options.clone());
        let reconnector = Reconnector::new(options, publisher);
        runtime.spawn(async move {
            while supervisor::needs_restart("zookeeper-session", reconnector.run()).await {}
        });
        Ok(session)
    }

    fn unconnected(options: Options) -> (Self, Publisher) {
        let max_request = options.max_request.into();
        let (closing, closed) = channel::channel(false);
        let (link_sender, link) = channel::channel(None);
        let (state_sender, state) = channel::channel(State::Connecting);
        let publisher = Publisher { link: link_sender, state: state_sender, closing: closed };
        (Self(Arc::new(SessionInner { options, max_request, link, state, closing })), publisher)
    }

    /// Connects for a one-shot command, which would rather fail than wait.
    pub async fn connect(options: Options) -> Result<Self, ZkError> {
        let session = Self::spawn(options, &Handle::current())?;
        let mut states = session.states();
        let tried = states.wait_for(|state| *state != State::Connecting).await.map(|s| s.clone());
        match tried {
            Ok(State::Connected { .. }) => Ok(session),
            Ok(State::Disconnected { cause }) => Err(cause),
            _ => Err(ZkError::Disconnected),
        }
    }

    /// What it was started with, such as the address and the roots.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Follows a change of `weir.zookeeper.max-request`.
    pub fn set_max_request(&self, bytes: u64) {
        self.0.max_request.store(bytes, Ordering::Relaxed);
    }

    /// Its current state.
    pub fn state(&self) -> State {
        self.0.state.borrow().clone()
    }

    /// Reports each change of state. A new `session_id` means that ephemeral nodes are gone.
    pub fn states(&self) -> channel::Receiver<State> {
        self.0.state.clone()
    }

    /// Waits for a connection and gives its session's id, or `None` once it is closed for good.
    pub async fn connected(&self) -> Option<i64> {
        let mut states = self.states();
        let settled = |state: &State| matches!(state, State::Connected { .. } | State::Closed);
        states.wait_for(settled).await.ok()?.session_id()
    }

    /// Ends the session, so that its ephemeral nodes go now and not when it times out.
    pub async fn close(&self) {
        self.0.closing.send_replace(true);
        let mut states = self.states();
        let closed = states.wait_for(|state| *state == State::Closed);
        // An ensemble that does not answer will expire the session by itself.
        let _ = tokio::time::timeout(CLOSE_WAIT, closed).await;
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("state", &self.state()).finish_non_exhaustive()
    }
}

const CLOSE_WAIT: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests;
