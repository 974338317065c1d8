//! TLS from the proxy to the members.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use weir_base::settings::Settings;
use weir_zookeeper::keys::{TLS_CA_FILE, TLS_CERT_FILE, TLS_KEY_FILE};

use super::ProxyError;

/// More than any bundle of certificates.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub(super) struct Tls {
    files: Files,
    last_good: Mutex<TlsConnector>,
}

#[derive(Clone)]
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
        Ok(Some(Self { last_good: Mutex::new(files.load()?), files }))
    }

    /// Reads the files again, so that certificates can be renewed without a restart. While they
    /// are unusable, as in the middle of a renewal, the last good ones serve.
    pub(super) async fn connector(&self, on_error: impl FnOnce(ProxyError)) -> TlsConnector {
        let files = self.files.clone();
        match tokio::task::spawn_blocking(move || files.load()).await {
            Ok(Ok(connector)) => *self.last_good.lock() = connector,
            Ok(Err(error)) => on_error(error),
            Err(_runtime_is_stopping) => {}
        }
        self.last_good.lock().clone()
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
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|opened| opened.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(|error| unusable(file, error))?;
    Ok(bytes)
}

fn unusable(file: &Path, why: impl ToString) -> ProxyError {
    ProxyError::Tls { file: file.to_owned(), why: why.to_string() }
}
