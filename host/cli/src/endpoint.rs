//! Where a host and the commands that talk to it find each other.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use weir_base::state::read_whole;
use weir_base::text;
use weir_base::time_limit::TimeLimit;

/// Where a host listens when nothing says otherwise.
pub(crate) const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9347);

/// The state folder of a host that was given none.
pub(crate) fn default_state_dir() -> PathBuf {
    let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    folder("XDG_STATE_HOME")
        .or_else(|| folder("HOME").map(|home| home.join(".local/state")))
        .map_or_else(|| SERVICE_STATE_DIR.into(), |folder| folder.join("weir"))
}

/// Where to look for a host that is not named: this user's, or else the machine's service.
pub(crate) fn likely_state_dir() -> PathBuf {
    let own = default_state_dir();
    let answers = |name: &net::SocketAddr| net::UnixStream::connect_addr(name).is_ok();
    let is_service = !own.exists()
        && Path::new(SERVICE_STATE_DIR).exists()
        && !fallback_sockets(&own).iter().any(answers);
    if is_service { SERVICE_STATE_DIR.into() } else { own }
}

pub(crate) const SERVICE_STATE_DIR: &str = "/var/lib/weir";

/// The control socket of the host that keeps its state in `state_dir`.
pub(crate) fn socket_file(state_dir: &Path) -> PathBuf {
    state_dir.join("weir.sock")
}

/// Abstract sockets, the best first, for when the file cannot be made: the folder is full,
/// read-only or missing, or its path is longer than a socket's may be.
///
/// They have no permissions, so both ends check who the other is.
pub(crate) fn fallback_sockets(state_dir: &Path) -> Vec<net::SocketAddr> {
    let dir = state_dir.to_owned();
    let found = within_a_second(move || dir.metadata());
    let by_inode = found.map(|dir| format!("weir/{}/{}", dir.dev(), dir.ino()));
    let by_path = std::path::absolute(state_dir).map(|path| {
        let path: PathBuf = path.components().collect();
        format!("weir/{:016x}", fnv1a(path.as_os_str()))
    });
    [by_inode, by_path]
        .into_iter()
        .filter_map(|name| name.and_then(net::SocketAddr::from_abstract_name).ok())
        .collect()
}

/// Bounds a call that may hang, such as one on a frozen state folder.
pub(crate) fn within_a_second<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    TimeLimit::new(Duration::from_secs(1)).run(call).flatten()
}

/// Whether the user at the other end of a control socket is this one, or root.
pub(crate) fn is_owner(uid: u32) -> bool {
    uid == 0 || uid == rustix::process::geteuid().as_raw()
}

/// The user's name, or else the number. The lookup may go to a directory server that hangs.
pub(crate) fn user_name(uid: u32) -> String {
    let user = within_a_second(move || Ok(uzers::get_user_by_uid(uid))).ok().flatten();
    user.map_or_else(|| uid.to_string(), |user| user.name().to_string_lossy().into_owned())
}

/// Half of the largest head that a request may have.
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// The bearer token: the content of `file`, or else `WEIR_TOKEN`. No flag takes the token itself,
/// because every user can read a command line.
pub(crate) fn token(file: Option<&Path>) -> anyhow::Result<Option<String>> {
    let (token, origin) = match (file, std::env::var("WEIR_TOKEN")) {
        (Some(file), _) => {
            let origin = format!("`{}`", file.display());
            let token = read_whole(file, MAX_TOKEN_BYTES)
                .with_context(|| format!("cannot read the token file {origin}"))?;
            (String::from_utf8_lossy(&token).into_owned(), origin)
        }
        (None, Ok(token)) if !token.is_empty() => (token, "`WEIR_TOKEN`".to_owned()),
        (None, _) => return Ok(None),
    };
    let token = token.trim_start_matches('\u{feff}').trim();
    let limit = text::size(MAX_TOKEN_BYTES as u64);
    ensure!(token.len() <= MAX_TOKEN_BYTES, "the token in {origin} is over {limit}: shorten it");
    ensure!(!token.is_empty(), "the token in {origin} is empty: write a long random word there");
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the token in {origin} cannot be sent in a header: use one word of printable ASCII"
    );
    Ok(Some(token.to_owned()))
}

/// A hash that every release computes alike, which the standard library's does not promise.
fn fnv1a(text: &OsStr) -> u64 {
    text.as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
