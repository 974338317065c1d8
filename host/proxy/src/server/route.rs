//! One local port: takes clients, and gives each a connection of its own to the member.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;
use weir_base::clock;

use super::connection::{Connection, ConnectionError};
use super::monitor::{ConnectionObserver, Monitor};
use super::stats::RouteStats;
use super::tls::Tls;
use crate::keys::{self, MAX_CONNECTIONS};
use crate::relay::Handshake;
use crate::rules::{LiveRules, Rules};
use crate::status::RouteStatus;

/// After a restart every client comes back at once.
const BACKLOG: u32 = 4096;

/// The pause after a failed accept. Out of descriptors, it would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Route {
    /// With the port that was bound.
    config: keys::Route,
    shared: Arc<ProxyState>,
    stats: RouteStats,
}

/// What all routes share.
pub(super) struct ProxyState {
    pub(super) monitor: Monitor,
    pub(super) tls: Option<Tls>,
    /// The connections that are open.
    pub(super) open: AtomicU64,
}

enum Member {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

/// Counts one client against the connection limit, until it is dropped.
struct ConnectionPermit(Arc<Route>);

impl Route {
    /// Needs a Tokio runtime.
    pub(super) fn bind(
        mut config: keys::Route,
        shared: Arc<ProxyState>,
    ) -> io::Result<(Arc<Self>, TcpListener)> {
        let socket =
            if config.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(config.listen)?;
        let listener = socket.listen(BACKLOG)?;
        config.listen = listener.local_addr()?;
        Ok((Arc::new(Self { config, shared, stats: RouteStats::default() }), listener))
    }

    pub(super) async fn accept(self: Arc<Self>, listener: TcpListener, mut rules: LiveRules) {
        let listen = self.config.listen;
        tracing::info!(%listen, member = self.config.member, "the ZooKeeper proxy is listening");
        loop {
            let (client, address) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    let fix = "each client takes two descriptors, so raise `ulimit -n`";
                    self.fail(format!("the proxy cannot accept on `{listen}`: {error}; {fix}"));
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            self.stats.accepted.fetch_add(1, Relaxed);
            let (most, limit) = most_connections(rules.current());
            let Some(permit) = ConnectionPermit::take(&self, most) else {
                self.stats.dropped.lock().over_limit += 1;
                self.fail(format!(
                    "the proxy refuses new clients at its limit of {most} \
                    connections: raise `{limit}`"
                ));
                continue;
            };
            let rules = rules.clone();
            tokio::spawn(async move {
                if let Err(failure) = permit.0.serve(client, address, rules).await {
                    permit.0.record_failure(&failure, address);
                }
            });
        }
    }

    pub(super) fn status(&self, now: Instant) -> RouteStatus {
        RouteStatus {
            listen: self.config.listen,
            member: self.config.member.clone(),
            tls: self.shared.tls.is_some(),
            connections: self.stats.open.load(Relaxed),
            accepted: self.stats.accepted.load(Relaxed),
            dropped: self.stats.dropped.lock().clone(),
            request_bytes: self.stats.request_bytes.load(Relaxed),
            reply_bytes: self.stats.reply_bytes.load(Relaxed),
            last_error: self.stats.last_error(now),
        }
    }

    /// The member is dialled only after a valid handshake. It allows each address few connections,
    /// and those of the proxy's address must not go to clients that say nothing.
    async fn serve(
        &self,
        mut client: TcpStream,
        address: SocketAddr,
        mut rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        client.set_nodelay(true)?;
        let time_limit = rules.current().connect_timeout;
        let mut early = Vec::new();
        let handshake = timeout(time_limit, read_handshake(&mut client, &mut early));
        let handshake = handshake.await.map_err(|_| ConnectionError::Silent)??;
        let monitor = &self.shared.monitor;
        match handshake {
            Handshake::Garbage => return Err(ConnectionError::Garbage),
            Handshake::Tls => monitor.tls_clients.raise(address),
            Handshake::Session { .. } | Handshake::FourLetterWord => {}
        }
        self.stats.request_bytes.fetch_add(early.len() as u64, Relaxed);

        let member = timeout(time_limit, self.dial()).await;
        let member = member.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        let member = member.map_err(|error| match error.kind() {
            // It took the connection, and closed it before the proxy used it.
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
                ConnectionError::HandshakeRefused
            }
            _ => ConnectionError::Unreachable(error),
        })?;

        let observer = ConnectionObserver::new(monitor, address);
        let connection = Connection::new(handshake, observer, &self.stats);
        match member {
            Member::Plain(mut member) => {
                connection.run(early, client.split(), member.split(), rules).await
            }
            Member::Tls(member) => {
                connection.run(early, client.split(), tokio::io::split(member), rules).await
            }
        }
    }

    /// The name is resolved each time, since members move.
    async fn dial(&self) -> io::Result<Member> {
        let stream = TcpStream::connect(self.config.member.as_str()).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.shared.tls else { return Ok(Member::Plain(stream)) };
        let name = ServerName::try_from(self.config.member_host().to_owned());
        let connector = tls.connector(|error| {
            if self.shared.monitor.may_log() {
                tracing::warn!("{error}; the last valid certificates stay in use");
            }
        });
        let stream = connector.await.connect(name.map_err(io::Error::other)?, stream).await?;
        Ok(Member::Tls(Box::new(stream)))
    }

    fn record_failure(&self, failure: &ConnectionError, client: SocketAddr) {
        let dropped = &self.stats.dropped;
        match failure {
            ConnectionError::Hangup(_) | ConnectionError::Reset(_) => return,
            ConnectionError::Silent => dropped.lock().silent += 1,
            ConnectionError::Garbage | ConnectionError::NotZooKeeper(_) => {
                dropped.lock().malformed += 1
            }
            ConnectionError::Unreachable(_) | ConnectionError::HandshakeRefused => {
                dropped.lock().unreachable += 1;
            }
            ConnectionError::Stalled => dropped.lock().stalled += 1,
        }
        let fix = match failure {
            ConnectionError::Unreachable(_) | ConnectionError::NotZooKeeper(_) => {
                "check the route, the member and the TLS settings"
            }
            ConnectionError::HandshakeRefused => {
                "check its quorum, whether it wants TLS, and its `maxClientCnxns`, which all the \
                 proxy's clients share"
            }
            _ => {
                if self.shared.monitor.may_log() {
                    tracing::info!(%client, "the proxy closed a connection: {failure}");
                }
                return;
            }
        };
        self.fail(format!("the proxy cannot use `{}`: {failure}; {fix}", self.config.member));
    }

    /// Clients retry fast, so only a change is logged.
    fn fail(&self, error: String) {
        if self.stats.on_error(&error, clock::now()) && self.shared.monitor.may_log() {
            tracing::warn!("{error}");
        }
    }
}

/// How many clients may be served, and the name of that limit. Each takes two descriptors, and half
/// of the process's are left for the rest of the host.
fn most_connections(rules: &Rules) -> (u64, &'static str) {
    match getrlimit(Resource::Nofile).current.map(|descriptors| descriptors / 4) {
        Some(affordable) if affordable < rules.max_connections => (affordable, "ulimit -n"),
        _ => (rules.max_connections, MAX_CONNECTIONS.name()),
    }
}

async fn read_handshake(client: &mut TcpStream, early: &mut Vec<u8>) -> io::Result<Handshake> {
    loop {
        if let Some(handshake) = Handshake::of(early) {
            return Ok(handshake);
        }
        if client.read_buf(early).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}

impl ConnectionPermit {
    fn take(route: &Arc<Route>, most: u64) -> Option<Self> {
        let one_more = |open: u64| (open < most).then_some(open + 1);
        route.shared.open.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        route.stats.open.fetch_add(1, Relaxed);
        Some(Self(Arc::clone(route)))
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.0.stats.open.fetch_sub(1, Relaxed);
        self.0.shared.open.fetch_sub(1, Relaxed);
    }
}
