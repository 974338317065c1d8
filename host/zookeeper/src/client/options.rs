//! Where the ensemble is and how to log in to it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use weir_base::settings::{Key, Settings};
use weir_base::state::read_whole;
use weir_base::text;
use zookeeper_client::{Client, Connector, SaslOptions, TlsOptions};

use super::ZkError;
use crate::keys::{self, max_request, weir_root};
use crate::path::below;

/// How to reach an ensemble, and what it allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// `host:port,host:port/chroot`.
    pub address: String,
    /// The path of Fluss's znodes, below the chroot.
    pub fluss_root: String,
    /// The path of Weir's znodes, below the chroot.
    pub weir_root: String,
    /// The servers' `jute.maxbuffer`, as it was at the start.
    pub(super) max_request: u64,
    /// Also the time limit of each call.
    pub session_timeout: Duration,
    auth: Option<Auth>,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone, PartialEq, Eq)]
struct Auth {
    /// SASL's DIGEST-MD5, and not ZooKeeper's own `digest` scheme.
    sasl: bool,
    /// `USER:PASSWORD`, or `USER` when there is a file.
    login: String,
    /// It is read for each new session, so the password can be rotated.
    password_file: Option<PathBuf>,
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auth").field("sasl", &self.sasl).finish_non_exhaustive()
    }
}

/// PEM files, which are read for each new session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Tls {
    ca_file: PathBuf,
    /// The client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Options {
    /// For the ensemble at `address`, with the login and the limits that the settings give.
    pub fn new(address: String, settings: &Settings) -> Self {
        let auth = |key: &Key<Option<String>>, sasl| {
            let password_file = settings.get(&keys::PASSWORD_FILE);
            settings.get(key).map(|login| Auth { sasl, login, password_file })
        };
        let identity = settings.get(&keys::TLS_CERT_FILE).zip(settings.get(&keys::TLS_KEY_FILE));
        Self {
            address,
            fluss_root: settings.get(&keys::FLUSS_ROOT),
            weir_root: weir_root(settings),
            max_request: max_request(settings),
            // The protocol has 32 bits for it, and servers cap it far lower.
            session_timeout: settings.get(&keys::SESSION_TIMEOUT).min(Duration::from_secs(86_400)),
            auth: auth(&keys::SASL, true).or_else(|| auth(&keys::DIGEST, false)),
            tls: settings.get(&keys::TLS_CA_FILE).map(|ca_file| Tls { ca_file, identity }),
        }
    }

    /// The connect string's chroot, or an empty string.
    pub(crate) fn chroot(&self) -> &str {
        keys::split_chroot(&self.address).1
    }

    /// A path as the server sees it, and counts it in a request's size.
    pub fn full_path(&self, path: &str) -> String {
        match (self.chroot(), path) {
            (chroot, "/") if !chroot.is_empty() => chroot.to_owned(),
            (chroot, path) => [chroot, path].concat(),
        }
    }

    /// The members, without the chroot: Weir adds that itself, so that it can also create it.
    pub(super) fn members(&self) -> &str {
        keys::split_chroot(&self.address).0
    }

    /// Whether a new node is writable by this login alone. Fluss's nodes stay open to Fluss.
    pub(super) fn protects(&self, path: &str) -> bool {
        self.auth.is_some() && below(&self.weir_root, path).is_some()
    }

    pub(super) fn connector(&self) -> Result<Connector, ZkError> {
        let mut connector = Client::connector()
            .with_session_timeout(self.session_timeout)
            .with_connection_timeout(MAX_CONNECTION_TIMEOUT.min(self.session_timeout * 2 / 5))
            .with_fail_eagerly();
        if let Some(Auth { sasl, login, password_file }) = &self.auth {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let password = match password_file {
                Some(file) => read(file)?.trim_end_matches(['\r', '\n']).to_owned(),
                None => password.to_owned(),
            };
            connector = if *sasl {
                connector.with_sasl(SaslOptions::digest_md5(user.to_owned(), password))
            } else {
                connector.with_auth("digest", format!("{user}:{password}").as_bytes())
            };
        }
        if let Some(Tls { ca_file, identity }) = &self.tls {
            let mut tls = TlsOptions::new()
                .with_pem_ca(&read(ca_file)?)
                .map_err(|_| unusable(ca_file, "give a CA certificate in PEM form"))?;
            if let Some((cert_file, key_file)) = identity {
                let cert = read(cert_file)?;
                if !cert.contains("-----BEGIN CERTIFICATE-----") {
                    return Err(unusable(cert_file, "give a certificate in PEM form"));
                }
                tls = tls
                    .with_pem_identity(&cert, &read(key_file)?)
                    .map_err(|_| unusable(key_file, "give an unencrypted key in PEM form"))?;
            }
            connector = connector.with_tls(tls);
        }
        Ok(connector)
    }
}

/// How long a member may leave a connect, a handshake or a ping unanswered before the next is
/// tried. The client's own rule is two fifths of the session timeout, which can be minutes.
const MAX_CONNECTION_TIMEOUT: Duration = Duration::from_secs(6);

fn read(path: &Path) -> Result<String, ZkError> {
    let bytes = read_whole(path, 4 << 20).map_err(|error| unusable(path, &error.to_string()))?;
    String::from_utf8(bytes).map_err(|_| unusable(path, "it is not text in UTF-8"))
}

fn unusable(path: &Path, why: &str) -> ZkError {
    let path = text::path(path);
    ZkError::BadOptions(format!("cannot use `{path}` to connect to ZooKeeper: {why}"))
}
