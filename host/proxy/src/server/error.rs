//! Why the proxy cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::keys::ROUTES;

/// Why the proxy cannot start.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error(
        "the proxy cannot listen on `{address}`: {cause}; choose another address in `{}`",
        ROUTES.name()
    )]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("the proxy cannot use `{}` for TLS: {why}", file.display())]
    Tls { file: PathBuf, why: String },
}
