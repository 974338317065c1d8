//! What the server needs of a TCP or a Unix socket.

use std::io;
use std::os::fd::AsFd;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

use crate::endpoint;
use crate::http::origin::Origin;

pub(crate) trait Listener {
    type Stream: AsyncRead + AsyncWrite + AsFd + Send + Unpin + 'static;

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>>;

    /// Readies a new connection, and says whose it is. None if it must not be served.
    fn prepare(stream: &Self::Stream) -> Option<Origin>;
}

impl Listener for TcpListener {
    type Stream = TcpStream;

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<TcpStream>> {
        Self::poll_accept(self, cx).map_ok(|(stream, _)| stream)
    }

    fn prepare(stream: &TcpStream) -> Option<Origin> {
        stream.set_nodelay(true).ok()?;
        Some(Origin::Address(stream.peer_addr().ok()?.ip()))
    }
}

impl Listener for UnixListener {
    type Stream = UnixStream;

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<UnixStream>> {
        Self::poll_accept(self, cx).map_ok(|(stream, _)| stream)
    }

    /// The kernel says who is calling, which holds where file permissions do not.
    fn prepare(stream: &UnixStream) -> Option<Origin> {
        let peer = stream.peer_cred().ok().filter(|peer| endpoint::is_owner(peer.uid()))?;
        Some(Origin::Process { uid: peer.uid(), pid: peer.pid() })
    }
}
