//! Reads the store, and decides whether what it holds may be taken.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use weir_base::clock;
use weir_engine::policy::published::Published;

use super::taken::Taken;
use crate::manifest::{Manifest, Sha256};
use crate::signature::AllowedSigners;
use crate::store::{HEAD, Store, StoreError};

/// A manifest that has passed every check, with all its modules.
#[derive(Default)]
pub(super) struct Fetched {
    pub(super) manifest: Manifest,
    pub(super) signer: Option<String>,
    pub(super) modules: BTreeMap<Sha256, Published>,
}

/// Why what a store holds is not taken.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// It cannot be read, or is not what its signer wrote.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The store has lost its manifest.
    #[error("`{0}` is gone: restore it, or publish each policy again with `--adopt`")]
    Gone(String),
    /// It has no manifest yet, and the host takes only what is signed.
    #[error("`{0}` does not exist, so nothing is signed: publish a policy with `--key`")]
    Empty(String),
    /// The store has gone back in time.
    #[error(
        "`{file}` is from {found:.0}, and is not newer than the one from {taken:.0} that this host \
         has: restore the store, or check it and run `weir fleet resume --adopt`"
    )]
    Older {
        /// The manifest's file.
        file: String,
        /// When it was published.
        found: Timestamp,
        /// When the one that the host has was published.
        taken: Timestamp,
    },
    /// A setting that does not belong to the module came with it.
    #[error("`{file}` gives the `{decision}` policy a setting that is not its own")]
    ForeignSetting {
        /// The manifest's file.
        file: String,
        /// Whose entry has it.
        decision: &'static str,
    },
}

/// None if the host has all that the store holds.
pub(super) fn fetch(
    store: &Store,
    signers: Option<&Path>,
    taken: &Taken,
) -> Result<Option<Fetched>, FetchError> {
    let file = store.file(HEAD);
    let Some(envelope) = store.head()? else {
        return match &taken.manifest {
            Some(known) if known.serial > 0 => Err(FetchError::Gone(file)),
            // Nobody has signed that there are no policies.
            _ if signers.is_some() => Err(FetchError::Empty(file)),
            Some(_) => Ok(None),
            None => Ok(Some(Fetched::default())),
        };
    };
    let manifest = envelope.open().map_err(|error| store.malformed(HEAD, error))?;
    let is_checked = taken.signer.is_some() || signers.is_none();
    if taken.whole() == Some(&manifest) && is_checked {
        return Ok(None);
    }

    let verify = |path| AllowedSigners::read(path)?.verify(&envelope, clock::wall());
    let signer = signers.map(verify).transpose();
    let signer = signer.map_err(|source| StoreError::Signature { file: file.clone(), source })?;
    // An unsigned manifest from the future must not lock out the signed ones.
    let counts = |known: &&Manifest| is_checked || known.published <= clock::wall();
    if let Some(known) = taken.manifest.as_ref().filter(counts).filter(|known| **known != manifest)
        && manifest.published <= known.published
    {
        return Err(FetchError::Older { file, found: manifest.published, taken: known.published });
    }
    if let Some(decision) = manifest.decision_with_foreign_setting() {
        return Err(FetchError::ForeignSetting { file, decision: decision.name() });
    }

    let mut modules = BTreeMap::new();
    for sha256 in manifest.releases().map(|release| &release.sha256) {
        let known = taken.modules.get(sha256).cloned();
        modules.insert(sha256.clone(), known.map_or_else(|| store.module(sha256), Ok)?);
    }
    Ok(Some(Fetched { manifest, signer, modules }))
}
