//! The owner's Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use crate::endpoint::{self, within_a_second};

/// Where the socket is. Dropping it removes the file.
pub(super) enum ControlSocket {
    File(PathBuf),
    Abstract(String),
}

impl ControlSocket {
    pub(super) fn bind(state_dir: &Path) -> io::Result<(Self, UnixListener)> {
        let file = endpoint::socket_file(state_dir);
        let path = file.clone();
        let mut error = match within_a_second(move || bind_file(&path)) {
            Ok(listener) => return Ok((Self::File(file), listener)),
            Err(error) => error,
        };
        tracing::info!(?file, %error, "using an abstract socket in place of the file");
        for address in endpoint::fallback_sockets(state_dir) {
            let name = String::from_utf8_lossy(address.as_abstract_name().unwrap_or_default());
            match UnixListener::bind_addr(&address) {
                Ok(listener) => return Ok((Self::Abstract(name.into_owned()), listener)),
                Err(next) => error = next,
            }
        }
        Err(error)
    }

    /// The path, or `@` and the abstract name.
    pub(super) fn name(&self) -> String {
        match self {
            Self::File(file) => file.display().to_string(),
            Self::Abstract(name) => format!("@{name}"),
        }
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        if let Self::File(file) = self {
            let file = file.clone();
            let _ = within_a_second(move || fs::remove_file(file));
        }
    }
}

fn bind_file(file: &Path) -> io::Result<UnixListener> {
    let is_socket = file.symlink_metadata().is_ok_and(|found| found.file_type().is_socket());
    if is_socket && UnixStream::connect(file).is_err() {
        fs::remove_file(file)?;
    }
    let listener = UnixListener::bind(file)?;
    // Until this is done, the server's check of each caller's user keeps others out.
    fs::set_permissions(file, Permissions::from_mode(0o600))?;
    Ok(listener)
}
