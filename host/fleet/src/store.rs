//! The layout of a store, and reading from it.
//!
//! | Path | Holds |
//! |---|---|
//! | `modules/<sha256>.wasm` | Each module, for good |
//! | `manifests/<serial>.json` | The latest manifests. Creating one is what commits a change |
//! | `manifest.json` | A copy of the latest, which is all that hosts poll |

use std::fmt;
use std::io::{self, ErrorKind};
use std::str::FromStr;

use weir_base::format::DecodeError;
use weir_base::settings::kind::Kind;
use weir_base::text::{printable, quoted};
use weir_engine::policy::MAX_MODULE_BYTES;
use weir_engine::policy::published::Published;
use weir_storage::Location;

use crate::manifest::{self, Envelope, Sha256};
use crate::signature::SignatureError;

/// Where policies are published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Store {
    /// A folder, on a disk or in an object store.
    Folder(Location),
    /// A web server's copy of such a folder, with no slash at the end. It can only be read.
    Web(String),
}

/// Why what a store holds cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum StoreError {
    #[error("cannot read `{file}`: {source}")]
    Read { file: String, source: io::Error },
    #[error("cannot read the folder `{0}`: mount or create it")]
    NoFolder(Store),
    #[error("cannot write `{file}`: {source}")]
    Write { file: String, source: io::Error },
    #[error("`{file}` is not a whole manifest: {source}")]
    Malformed { file: String, source: DecodeError },
    #[error("`{file}` does not have the hash in its name: publish that module again")]
    WrongModule { file: String },
    #[error("`{file}` is refused: {source}")]
    Signature { file: String, source: SignatureError },
}

pub(crate) const HEAD: &str = "manifest.json";

impl Store {
    /// The manifest that hosts follow. None if nothing has been published.
    pub(crate) fn head(&self) -> Result<Option<Envelope>, StoreError> {
        // A folder that is not mounted is not an empty store.
        if matches!(self, Self::Folder(it) if it.local().is_some_and(|it| !it.is_dir())) {
            return Err(StoreError::NoFolder(self.clone()));
        }
        match self.envelope(HEAD) {
            Err(StoreError::Read { source, .. }) if source.kind() == ErrorKind::NotFound => {
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    pub(crate) fn envelope(&self, name: &str) -> Result<Envelope, StoreError> {
        let bytes = self.read(name, manifest::MAX_BYTES)?;
        serde_json::from_slice(&bytes).map_err(|error| self.malformed(name, error.into()))
    }

    pub(crate) fn module(&self, sha256: &Sha256) -> Result<Published, StoreError> {
        let name = module_name(sha256);
        let module = Published::new(self.read(&name, MAX_MODULE_BYTES as u64)?);
        if Sha256::of(&module) != *sha256 {
            return Err(StoreError::WrongModule { file: self.file(&name) });
        }
        Ok(module)
    }

    pub(crate) fn malformed(&self, name: &str, source: DecodeError) -> StoreError {
        StoreError::Malformed { file: self.file(name), source }
    }

    /// How a message names one of its files.
    pub(crate) fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.to_string().trim_end_matches('/'))
    }

    fn read(&self, name: &str, limit: u64) -> Result<Vec<u8>, StoreError> {
        let read = match self {
            Self::Folder(folder) => folder.join(name).read_all(limit),
            Self::Web(url) => weir_storage::download(&format!("{url}/{name}"), limit),
        };
        read.map_err(|source| StoreError::Read { file: self.file(name), source })
    }
}

pub(crate) fn module_name(sha256: &Sha256) -> String {
    format!("modules/{}.wasm", sha256.as_str())
}

impl FromStr for Store {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        match &*scheme.to_ascii_lowercase() {
            // Before any message quotes the text, which status and the reports would show too.
            "http" | "https" if rest.contains(['@', '?', '#']) => {
                Err("the URL has a login or a query: give the plain address of a folder".into())
            }
            "http" => Err(format!("{} is not encrypted: serve the store by HTTPS", quoted(text))),
            "https" => Ok(Self::Web(format!("https://{}", rest.trim_end_matches('/')))),
            _ => Location::read(text).map(Self::Folder),
        }
    }
}

impl Kind for Store {
    type Value = Self;

    fn describe() -> String {
        Location::describe()
    }

    fn read(text: &str) -> Result<Self, String> {
        text.parse()
    }

    fn write(store: &Self) -> String {
        match store {
            Self::Folder(folder) => folder.to_text(),
            Self::Web(url) => url.clone(),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&Self::write(self), 512))
    }
}

#[test]
fn a_store_is_a_folder_or_a_plain_https_address() {
    let read = |text: &str| text.parse::<Store>().map(|store| store.file(HEAD));
    assert_eq!(
        read("HTTPS://example.org/weir/").unwrap(),
        "https://example.org/weir/manifest.json"
    );
    assert_eq!(read("file:///srv/weir").unwrap(), "/srv/weir/manifest.json");
    assert!(read("http://example.org").unwrap_err().contains("by HTTPS"));
    for text in ["https://me:secret@example.org", "http://example.org/?token=secret"] {
        assert!(!read(text).unwrap_err().contains("secret"));
    }
}
