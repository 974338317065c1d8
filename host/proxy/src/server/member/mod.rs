//! Connects to a route's member, at whichever of its addresses will serve.

mod probe;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;

pub(super) use self::probe::MemberVersion;
use super::connection::ConnectionError;
use super::loader::Loader;
use super::tls::Tls;
use crate::keys;

/// How long a lookup is waited for when an earlier answer can serve.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

/// The most addresses that one client's connection is tried at.
const MAX_ADDRESSES: usize = 16;

/// What TLS may hold for a member that is not reading: one record.
const TLS_BUFFER: usize = 16 << 10;

pub(super) struct Member {
    route: keys::Route,
    addresses: Loader<Vec<SocketAddr>>,
    tls: Option<Arc<Tls>>,
    pub(super) version: MemberVersion,
}

/// A connection that the member has taken.
pub(super) struct Connected {
    pub(super) stream: Stream,
    /// The start of its answer to the handshake.
    pub(super) answer: Vec<u8>,
}

pub(super) enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Member {
    pub(super) fn new(route: keys::Route, tls: Option<Arc<Tls>>) -> Self {
        let name = route.member.clone();
        let addresses = Loader::new(move || {
            name.to_socket_addrs().map(Iterator::collect).map_err(|error| error.to_string())
        });
        Self { route, addresses, tls, version: MemberVersion::default() }
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Tries the addresses in random order, each for its share of `time_limit`, until one answers
    /// `handshake`. A server that is out of quorum takes a connection, and only then closes it.
    /// With an empty handshake, the first that takes the connection will do.
    ///
    /// It stops once `client_has_left`: a late handshake would take the session away from the
    /// client's next connection.
    pub(super) async fn connect(
        &self,
        handshake: &[u8],
        time_limit: Duration,
        client_has_left: impl Fn() -> bool,
    ) -> Result<Connected, ConnectionError> {
        let mut addresses = self.resolve(time_limit).await.map_err(ConnectionError::Unreachable)?;
        fastrand::shuffle(&mut addresses);
        addresses.truncate(MAX_ADDRESSES);
        let share = time_limit / addresses.len().max(1) as u32;
        let connector = match &self.tls {
            Some(tls) => Some(tls.connector().await),
            None => None,
        };

        let mut failure = None;
        for address in addresses {
            let attempt = timeout(share, self.attempt(address, connector.as_ref(), handshake));
            match attempt.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(connected) => return Ok(connected),
                // An address at which nothing listens says least about what to fix.
                Err(error) if failure.is_some() && error.kind() == ErrorKind::ConnectionRefused => {
                }
                Err(error) => failure = Some(error),
            }
            if client_has_left() {
                break;
            }
        }
        let error = failure.unwrap_or_else(|| io::Error::other("its name has no address"));
        Err(match error.kind() {
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof => {
                ConnectionError::HandshakeRefused
            }
            _ => ConnectionError::Unreachable(error),
        })
    }

    /// The name is resolved each time, since members move. An earlier answer serves while the
    /// resolver is silent, but not once it says that the name is gone: the address may have been
    /// given to another ensemble.
    async fn resolve(&self, time_limit: Duration) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = self.route.member.parse() {
            return Ok(vec![address]);
        }
        let earlier = self.addresses.last_good();
        let time_limit = if earlier.is_some() { LOOKUP_TIMEOUT } else { time_limit };
        match timeout(time_limit, self.addresses.load()).await {
            Ok(answer) => answer.map_err(io::Error::other),
            Err(_) => earlier.ok_or_else(|| io::Error::other("the lookup of its name timed out")),
        }
    }

    async fn attempt(
        &self,
        address: SocketAddr,
        connector: Option<&TlsConnector>,
        handshake: &[u8],
    ) -> io::Result<Connected> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_nodelay(true)?;
        // Nothing else ends a connection whose client and member have both vanished.
        socket.set_keepalive(true)?;
        let plain = socket.connect(address).await?;
        let mut stream = match connector {
            None => Stream::Plain(plain),
            Some(connector) => {
                let name = ServerName::try_from(self.route.member_host().to_owned());
                let mut secure = connector.connect(name.map_err(io::Error::other)?, plain).await?;
                secure.get_mut().1.set_buffer_limit(Some(TLS_BUFFER));
                Stream::Tls(Box::new(secure))
            }
        };
        let mut answer = Vec::new();
        if !handshake.is_empty() {
            stream.send(handshake).await?;
            if stream.io().read_buf(&mut answer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Connected { stream, answer })
    }
}

impl Stream {
    fn io(&mut self) -> &mut dyn Io {
        match self {
            Self::Plain(stream) => stream,
            Self::Tls(stream) => stream,
        }
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.io().write_all(bytes).await?;
        self.io().flush().await
    }
}
