//! Keeps a session open. The client reconnects within a session; this replaces an expired one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use weir_base::text;
use zookeeper_client::{Client, Error, SessionState};

use super::{CLOSE_WAIT, Options, ZkError};

/// The state of a [`Session`](super::Session).
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the other states explain themselves")]
pub enum State {
    /// The first attempt is under way.
    Connecting,
    /// `session_id` is the `ephemeral_owner` of this session's nodes.
    Connected {
        session_id: i64,
    },
    /// It keeps trying. The session and its ephemeral nodes may still be alive.
    Disconnected {
        cause: ZkError,
    },
    Closed,
}

impl State {
    /// The session's id, while it is connected.
    pub fn session_id(&self) -> Option<i64> {
        match self {
            Self::Connected { session_id } => Some(*session_id),
            _ => None,
        }
    }
}

/// The client, while it is connected.
pub(super) type Link = Option<Arc<Client>>;

pub(super) struct Reconnector {
    pub(super) options: Options,
    pub(super) link: watch::Sender<Link>,
    pub(super) state: watch::Sender<State>,
}

impl Reconnector {
    pub(super) async fn run(self, mut closing: watch::Receiver<bool>) {
        tokio::select! {
            () = self.keep_open() => {}
            _ = closing.wait_for(|closing| *closing) => {}
        }
        // The client closes its session when its last handle goes.
        if let Some(mut states) = self.link.send_replace(None).map(|link| link.state_watcher()) {
            let closed = async {
                while !states.state().is_terminated() {
                    states.changed().await;
                }
            };
            let _ = tokio::time::timeout(CLOSE_WAIT, closed).await;
        }
        self.state.send_replace(State::Closed);
    }

    async fn keep_open(&self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let cause = match self.open().await {
                Ok(client) => {
                    pause = FIRST_PAUSE;
                    self.follow(Arc::new(client)).await
                }
                Err(cause) => cause,
            };
            self.disconnected(cause);
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn open(&self) -> Result<Client, ZkError> {
        let connector = self.options.connector()?;
        let members = self.options.members();
        let opened = if self.options.tls.is_some() {
            connector.secure_connect(members).await
        } else {
            connector.connect(members).await
        };
        let address = text::printable(&self.options.address, 512);
        opened.map_err(|error| match error {
            Error::AuthFailed => ZkError::AuthFailed,
            Error::BadArguments(why) => ZkError::BadOptions(format!(
                "cannot connect to ZooKeeper at `{address}` ({why}): write `host:port,host:port`"
            )),
            _ => ZkError::Unreachable { address },
        })
    }

    /// Publishes the client's states until its session ends, and says why it did.
    async fn follow(&self, client: Arc<Client>) -> ZkError {
        let session_id = client.session_id().0;
        let mut states = client.state_watcher();
        let mut state = states.state();
        loop {
            match state {
                SessionState::SyncConnected => {
                    tracing::info!("connected to ZooKeeper in session {session_id:#x}");
                    self.link.send_replace(Some(Arc::clone(&client)));
                    self.state.send_replace(State::Connected { session_id });
                }
                SessionState::Disconnected | SessionState::ConnectedReadOnly => {
                    self.disconnected(ZkError::ConnectionLost);
                }
                SessionState::AuthFailed => return ZkError::AuthFailed,
                SessionState::Expired | SessionState::Closed => return ZkError::Expired,
            }
            state = states.changed().await;
        }
    }

    fn disconnected(&self, cause: ZkError) {
        self.link.send_replace(None);
        let state = State::Disconnected { cause: cause.clone() };
        if *self.state.borrow() != state {
            tracing::warn!("{cause}");
            self.state.send_replace(state);
        }
    }
}

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
