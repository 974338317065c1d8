//! TLS from the proxy to the members.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use weir_base::clock;
use weir_base::log_rate::LogRateLimiter;
use weir_base::settings::Settings;
use weir_base::state::read_whole;
use weir_zookeeper::keys::{TLS_CA_FILE, TLS_CERT_FILE, TLS_KEY_FILE};

use super::ProxyError;
use super::journal::REPEAT_RATE;
use super::loader::Loader;

/// More than any bundle of certificates.
const MAX_FILE_BYTES: usize = 4 << 20;

/// How long a new connection waits for the files to be read.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Tls {
    at_start: TlsConnector,
    loader: Loader<TlsConnector>,
    log_rate: Mutex<LogRateLimiter>,
}

struct Files {
    ca: PathBuf,
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// Returns `None` if the settings do not ask for TLS.
    pub(super) fn new(settings: &Settings) -> Result<Option<Self>, ProxyError> {
        let Some(ca) = settings.get(&TLS_CA_FILE) else { return Ok(None) };
        let identity = settings.get(&TLS_CERT_FILE).zip(settings.get(&TLS_KEY_FILE));
        let files = Files { ca, identity };
        let at_start = files.load()?;
        let loader = Loader::new(move || files.load().map_err(|error| error.to_string()));
        Ok(Some(Self { at_start, loader, log_rate: Mutex::new(REPEAT_RATE) }))
    }

    /// Reads the files again, so that certificates can be renewed without a restart. While they
    /// are unusable, as in the middle of a renewal or on a frozen volume, the last good ones serve.
    pub(super) async fn connector(&self) -> TlsConnector {
        let error = match timeout(READ_TIMEOUT, self.loader.load()).await {
            Ok(Ok(connector)) => return connector,
            Ok(Err(error)) => error,
            Err(_) => "reading the proxy's TLS files takes too long: check their volume".to_owned(),
        };
        if self.log_rate.lock().allows(clock::now()) {
            tracing::warn!("{error}; the last valid certificates stay in use");
        }
        self.loader.last_good().unwrap_or_else(|| self.at_start.clone())
    }
}

impl Files {
    fn load(&self) -> Result<TlsConnector, ProxyError> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(&self.ca)? {
            roots.add(certificate).map_err(|error| unusable(&self.ca, error))?;
        }
        // Named, because an embedder may link another provider beside this one.
        let config =
            ClientConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .map_err(|error| unusable(&self.ca, error))?
                .with_root_certificates(roots);
        let config = match &self.identity {
            None => config.with_no_client_auth(),
            Some((cert_file, key_file)) => {
                // The parser's own error could quote the key.
                let key = PrivateKeyDer::from_pem_slice(&read(key_file)?)
                    .map_err(|_| unusable(key_file, "give an unencrypted key in PEM form"))?;
                config
                    .with_client_auth_cert(certificates(cert_file)?, key)
                    .map_err(|error| unusable(key_file, error))?
            }
        };
        Ok(Arc::new(config).into())
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, ProxyError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    let found = all.ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| unusable(file, "give certificates in PEM form"))
}

fn read(file: &Path) -> Result<Vec<u8>, ProxyError> {
    read_whole(file, MAX_FILE_BYTES).map_err(|error| unusable(file, error))
}

fn unusable(file: &Path, why: impl ToString) -> ProxyError {
    ProxyError::Tls { file: file.to_owned(), why: why.to_string() }
}
