//! One local port: takes clients, and gives each a connection of its own to the member.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use weir_base::clock;

use super::connection::{Connection, ConnectionError};
use super::member::{Connected, Member, Stream};
use super::monitor::Monitor;
use super::observer::ConnectionObserver;
use super::stats::RouteStats;
use super::tls::Tls;
use crate::keys::{self, MAX_CONNECTIONS};
use crate::memory::MemoryBudget;
use crate::relay::Handshake;
use crate::rules::{LiveRules, MAX_EPHEMERAL_BYTES, Rules};
use crate::status::RouteStatus;

/// After a restart every client comes back at once.
const BACKLOG: u32 = 4096;

/// The pause after a failed accept. Out of descriptors, it would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Route {
    /// With the port that was bound.
    config: keys::Route,
    member: Member,
    shared: Arc<ProxyState>,
    stats: RouteStats,
}

/// What all routes share.
pub(super) struct ProxyState {
    pub(super) monitor: Monitor,
    pub(super) memory: MemoryBudget,
    /// The connections that are open.
    pub(super) open: AtomicU64,
}

/// Counts one client against the connection limit, until it is dropped.
struct ConnectionPermit(Arc<Route>);

impl Route {
    /// Needs a Tokio runtime.
    pub(super) fn bind(
        mut config: keys::Route,
        tls: Option<Arc<Tls>>,
        shared: Arc<ProxyState>,
    ) -> io::Result<(Arc<Self>, TcpListener)> {
        let socket =
            if config.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(config.listen)?;
        let listener = socket.listen(BACKLOG)?;
        config.listen = listener.local_addr()?;
        let member = Member::new(config.clone(), tls);
        Ok((Arc::new(Self { config, member, shared, stats: RouteStats::default() }), listener))
    }

    pub(super) async fn accept(self: &Arc<Self>, listener: &TcpListener, rules: &mut LiveRules) {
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
            let Some(permit) = ConnectionPermit::take(self, most) else {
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

    /// Turns the limit on ephemeral znodes back on when the member is upgraded. It never returns.
    pub(super) async fn watch_version(&self) {
        let member = &self.config.member;
        loop {
            self.member.found_too_old().await;
            tracing::warn!("{}", old_member_advice(member));
            self.member.found_upgraded().await;
            tracing::info!(
                member,
                "the member can list ephemeral znodes, so they are limited again"
            );
        }
    }

    pub(super) fn status(&self, now: Instant) -> RouteStatus {
        RouteStatus {
            listen: self.config.listen,
            member: self.config.member.clone(),
            tls: self.member.uses_tls(),
            connections: self.stats.open.load(Relaxed),
            accepted: self.stats.accepted.load(Relaxed),
            dropped: self.stats.dropped.lock().clone(),
            request_bytes: self.stats.request_bytes.load(Relaxed),
            reply_bytes: self.stats.reply_bytes.load(Relaxed),
            last_error: self.stats.last_error(now),
            member_too_old: self.member.version.is_too_old(),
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
        let ProxyState { monitor, memory, .. } = &*self.shared;
        let handshake_bytes = match handshake {
            Handshake::Garbage => return Err(ConnectionError::Garbage),
            Handshake::Session { bytes, .. } => bytes,
            Handshake::FourLetterWord => 0,
            Handshake::Tls => {
                monitor.tls_clients.raise(address);
                0
            }
        };
        self.stats.request_bytes.fetch_add(early.len() as u64, Relaxed);

        let first_frame: Vec<_> = early.drain(..handshake_bytes).collect();
        let connected = self.member.connect(&first_frame, time_limit, || {
            // One that has sent a four-letter word may have half-closed, and still be waiting.
            handshake_bytes > 0 && has_closed(&client)
        });
        // Boxed, so that the state of a TLS handshake is not kept for the connection's life.
        let Connected { stream, answer } = Box::pin(connected).await?;
        if !answer.is_empty() {
            self.stats.on_answer();
        }

        let observer = ConnectionObserver::new(monitor, &self.member.version, address);
        let connection = Connection::new(handshake, observer, memory, &self.stats);
        match stream {
            Stream::Plain(mut member) => {
                let (from, to) = member.split();
                let member = (answer.as_slice().chain(from), to);
                connection.run(early, client.split(), member, rules).await
            }
            Stream::Tls(member) => {
                let (from, to) = tokio::io::split(member);
                let member = (answer.as_slice().chain(from), to);
                connection.run(early, client.split(), member, rules).await
            }
        }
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
            ConnectionError::Stalled | ConnectionError::HeldMemory => dropped.lock().stalled += 1,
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

pub(super) fn old_member_advice(member: &str) -> String {
    format!(
        "`{member}` is older than 3.6 and cannot list a session's ephemeral znodes, so the proxy \
         does not limit them on its route: upgrade it, or set `{MAX_EPHEMERAL_BYTES}: 0`"
    )
}

fn has_closed(client: &TcpStream) -> bool {
    let ready = client.ready(Interest::READABLE).now_or_never();
    ready.is_some_and(|ready| ready.map_or(true, |ready| ready.is_read_closed()))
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
