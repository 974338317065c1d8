//! Keeps a session open. The client reconnects within a session; this replaces an expired one.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use weir_base::text;
use weir_base::time_limit::TimeLimit;
use zookeeper_client::{Client, Error, SessionState, StateWatcher};

use super::connection::Connection;
use super::network::NetworkConnection;
use super::{CLOSE_WAIT, Options, ZkError, endpoints};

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

/// The connection, while there is one.
pub(super) type Link = Option<Arc<dyn Connection>>;

/// The end of a [`Session`](super::Session) that whatever keeps it open holds.
pub(super) struct Publisher {
    pub(super) link: watch::Sender<Link>,
    pub(super) state: watch::Sender<State>,
    pub(super) closing: watch::Receiver<bool>,
}

impl Publisher {
    pub(super) fn connected(&self, session_id: i64, connection: Arc<dyn Connection>) {
        tracing::info!("connected to ZooKeeper in session {session_id:#x}");
        self.link.send_replace(Some(connection));
        self.state.send_replace(State::Connected { session_id });
    }

    pub(super) fn disconnected(&self, cause: ZkError) {
        self.link.send_replace(None);
        let state = State::Disconnected { cause: cause.clone() };
        if *self.state.borrow() != state {
            tracing::warn!("{cause}");
            self.state.send_replace(state);
        }
    }

    /// Waits until the session is closed, or its last clone is dropped.
    pub(super) async fn closing(&self) {
        let _ = self.closing.clone().wait_for(|closing| *closing).await;
    }

    pub(super) fn closed(&self) {
        self.link.send_replace(None);
        self.state.send_replace(State::Closed);
    }
}

pub(super) struct Reconnector {
    options: Options,
    publisher: Publisher,
    /// For the files of the login, and for name lookups. Either can hang.
    reads: Arc<TimeLimit>,
    lookups: Arc<TimeLimit>,
}

impl Reconnector {
    pub(super) fn new(options: Options, publisher: Publisher) -> Self {
        let limit = || Arc::new(TimeLimit::new(TimeLimit::FOR_READS));
        Self { options, publisher, reads: limit(), lookups: limit() }
    }

    pub(super) async fn run(&self) {
        let mut latest = None;
        tokio::select! {
            () = self.keep_open(&mut latest) => {}
            () = self.publisher.closing() => {}
        }
        // The client closes its session when its last handle goes.
        if let Some(mut states) = self.publisher.link.send_replace(None).and(latest) {
            let closed = async {
                while !states.state().is_terminated() {
                    states.changed().await;
                }
            };
            let _ = tokio::time::timeout(CLOSE_WAIT, closed).await;
        }
        self.publisher.closed();
    }

    async fn keep_open(&self, latest: &mut Option<StateWatcher>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let cause = match self.open().await {
                Ok(client) => {
                    pause = FIRST_PAUSE;
                    *latest = Some(client.state_watcher());
                    self.follow(client).await
                }
                Err(cause) => cause,
            };
            self.publisher.disconnected(cause);
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn open(&self) -> Result<Client, ZkError> {
        let options = self.options.clone();
        let connector = off_runtime(&self.reads, move || options.connector()).await;
        let connector = connector.map_err(|error| {
            ZkError::BadOptions(format!("cannot read the files of ZooKeeper's login: {error}"))
        })??;
        let names = self.options.members().to_owned();
        let resolved = off_runtime(&self.lookups, move || endpoints::resolve(&names)).await;
        let members = resolved.as_deref().unwrap_or(self.options.members());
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
    async fn follow(&self, client: Client) -> ZkError {
        let session_id = client.session_id().0;
        let mut states = client.state_watcher();
        let mut state = states.state();
        loop {
            match state {
                SessionState::SyncConnected => {
                    let connection = NetworkConnection::new(client.clone(), self.options.clone());
                    self.publisher.connected(session_id, Arc::new(connection));
                }
                SessionState::Disconnected | SessionState::ConnectedReadOnly => {
                    self.publisher.disconnected(ZkError::ConnectionLost);
                }
                SessionState::AuthFailed => return ZkError::AuthFailed,
                SessionState::Expired | SessionState::Closed => return ZkError::Expired,
            }
            state = states.changed().await;
        }
    }
}

async fn off_runtime<T: Send + 'static>(
    limit: &Arc<TimeLimit>,
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let limit = Arc::clone(limit);
    tokio::task::spawn_blocking(move || limit.run(call)).await?
}

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
