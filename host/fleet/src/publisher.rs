//! Writes to a store. Only commands do.

use std::io::{self, ErrorKind};
use std::time::Duration;

use weir_base::audit::Author;
use weir_base::{clock, text};
use weir_engine::decision::DecisionKind;
use weir_engine::policy::published::Published;
use weir_storage::Location;

use crate::manifest::{self, Entry, Envelope, Manifest, Sha256};
use crate::signature::{AllowedSigners, SignatureError};
use crate::store::{HEAD, Store, StoreError, module_name};

/// Makes the armored SSH signature of some bytes.
pub type Sign = Box<dyn Fn(&[u8]) -> io::Result<String>>;

/// A store that can be written, and how its manifests are signed.
pub struct Publisher {
    store: Store,
    folder: Location,
    sign: Option<Sign>,
    trust: Trust,
}

/// Which manifest the next one may be built on. A tampered entry would be signed along with a change.
#[derive(Default)]
pub struct Trust {
    /// Who may sign. With none, only the publisher's own key may have.
    pub signers: Option<AllowedSigners>,
    /// Whether the manifest that is there now is taken whoever wrote it.
    pub adopts: bool,
}

/// Why nothing was published.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum PublishError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("`{0}` can only be read: give the folder or the bucket that it serves with `--store`")]
    ReadOnly(Store),
    #[error("cannot sign the manifest: {0}")]
    Sign(io::Error),
    #[error("the store's manifest is signed, so the hosts may take no other: add `--key`")]
    NeedsKey,
    #[error(
        "the store's latest manifest cannot be trusted, and the next would repeat what it \
         publishes: {0}. Name its signer with `--allowed-signers`, or check it and add `--adopt`"
    )]
    Untrusted(SignatureError),
    #[error(
        "the store's latest manifest is not signed: check what it publishes, and add `--adopt`"
    )]
    Unsigned,
    #[error("the hosts would refuse the manifest: {0}")]
    NotAllowed(SignatureError),
    #[error(
        "the manifest would be over {}: publish fewer settings",
        text::size(manifest::MAX_BYTES)
    )]
    TooLarge,
    #[error("another command has changed the store meanwhile: look at it, and try again")]
    Conflict,
}

/// The latest manifest, as it was read.
#[derive(Clone, Debug, Default)]
pub struct Latest {
    /// Empty if nothing has been published.
    pub manifest: Manifest,
    envelope: Option<Envelope>,
}

const MANIFESTS: &str = "manifests";
const MANIFESTS_KEPT: u64 = 100;

impl Publisher {
    /// It reads and writes nothing yet.
    pub fn new(store: Store, sign: Option<Sign>, trust: Trust) -> Result<Self, PublishError> {
        let Store::Folder(folder) = store.clone() else {
            return Err(PublishError::ReadOnly(store));
        };
        Ok(Self { store, folder, sign, trust })
    }

    /// The store that it writes to.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Reads the latest manifest.
    pub fn latest(&self) -> Result<Latest, PublishError> {
        let names = match self.folder.join(MANIFESTS).names() {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listed => listed
                .map_err(|source| StoreError::Read { file: self.store.file(MANIFESTS), source })?,
        };
        let serials = names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok());
        let (name, envelope) = match serials.max().map(numbered) {
            Some(name) => (name.clone(), Some(self.store.envelope(&name)?)),
            // A copy of a store may have only what hosts read.
            None => (HEAD.to_owned(), self.folder_head()?),
        };
        let manifest = envelope.as_ref().map(Envelope::open).transpose();
        let manifest = manifest.map_err(|error| self.store.malformed(&name, error))?;
        Ok(Latest { manifest: manifest.unwrap_or_default(), envelope })
    }

    /// Whether the same content is worth publishing again: to adopt it, or to sign it.
    pub fn would_renew(&self, latest: &Latest) -> bool {
        let is_unsigned = latest.envelope.as_ref().is_some_and(|it| it.signature.is_none());
        self.trust.adopts || (self.sign.is_some() && is_unsigned)
    }

    /// Stores a module, unless it is there and whole.
    pub fn add_module(&self, module: &Published) -> Result<Sha256, PublishError> {
        let sha256 = Sha256::of(module);
        if self.store.module(&sha256).is_err() {
            self.write(&module_name(&sha256), |file| file.write(module.bytes()))?;
        }
        Ok(sha256)
    }

    /// Publishes the manifest that follows `base`, with another entry for one decision. Of two
    /// commands that start from the same one, one fails.
    pub fn commit(
        &mut self,
        base: &Latest,
        decision: DecisionKind,
        entry: Entry,
        author: &Author,
    ) -> Result<Latest, PublishError> {
        let mut manifest = base.manifest.clone();
        let after_base = manifest.published.saturating_add(Duration::from_millis(1));
        manifest.published = clock::wall().max(after_base.unwrap_or(manifest.published));
        manifest.serial = manifest.serial.saturating_add(1);
        let entry = Entry {
            changed: manifest.published,
            by: author.name().to_owned(),
            reason: author.reason().map(str::to_owned),
            ..entry
        };
        // Hosts take a manifest only with all its modules.
        let stable = entry.stable.as_ref().filter(|_| entry.rollout.is_none());
        stable.map(|release| self.store.module(&release.sha256)).transpose()?;
        manifest.policies.insert(decision.name().to_owned(), entry);

        let envelope = self.signed(&manifest, base)?;
        let bytes = encode(&envelope)?;
        match self.write(&numbered(manifest.serial), |file| file.write_new(&bytes)) {
            Err(StoreError::Write { source, .. }) if source.kind() == ErrorKind::AlreadyExists => {
                return Err(PublishError::Conflict);
            }
            written => written?,
        }
        self.announce()?;
        if let Some(old) = manifest.serial.checked_sub(MANIFESTS_KEPT) {
            // One that stays behind does no harm.
            let _ = self.folder.join(numbered(old)).remove();
        }
        Ok(Latest { manifest, envelope: Some(envelope) })
    }

    /// Makes the latest manifest the one that hosts read. That also finishes the work of a command
    /// that was killed, and repairs a copy that a slower command has overwritten.
    pub fn announce(&self) -> Result<(), PublishError> {
        let mut written = None;
        loop {
            let Latest { manifest, envelope: Some(envelope) } = self.latest()? else {
                return Ok(());
            };
            let is_same = |head: Envelope| {
                head.payload() == envelope.payload() && head.signature == envelope.signature
            };
            let is_announced = self.store.head().ok().flatten().is_some_and(is_same);
            if is_announced || written.replace(manifest.serial) == Some(manifest.serial) {
                return Ok(());
            }
            let bytes = encode(&envelope)?;
            self.write(HEAD, |file| file.write(&bytes))?;
        }
    }

    fn signed(&mut self, manifest: &Manifest, base: &Latest) -> Result<Envelope, PublishError> {
        let mut envelope = Envelope::unsigned(manifest).map_err(|_| PublishError::TooLarge)?;
        let is_adopted = std::mem::take(&mut self.trust.adopts);
        let base = base.envelope.as_ref().filter(|_| !is_adopted);
        let Some(sign) = &self.sign else {
            let was_signed = base.is_some_and(|it| it.signature.is_some());
            return if was_signed { Err(PublishError::NeedsKey) } else { Ok(envelope) };
        };
        envelope.signature = Some(sign(envelope.payload()).map_err(PublishError::Sign)?);
        let signers =
            self.trust.signers.get_or_insert_with(|| AllowedSigners::signer_of(&envelope));
        signers.verify(&envelope, clock::wall()).map_err(PublishError::NotAllowed)?;
        match base.map(|base| signers.verify(base, clock::wall())) {
            Some(Err(SignatureError::Unsigned)) => Err(PublishError::Unsigned),
            Some(Err(error)) => Err(PublishError::Untrusted(error)),
            _ => Ok(envelope),
        }
    }

    /// The first module creates a store's folder, so a missing one is an empty store here.
    fn folder_head(&self) -> Result<Option<Envelope>, StoreError> {
        let is_new = self.folder.local().is_some_and(|folder| !folder.exists());
        if is_new { Ok(None) } else { self.store.head() }
    }

    fn write(
        &self,
        name: &str,
        write: impl FnOnce(&Location) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        write(&self.folder.join(name))
            .map_err(|source| StoreError::Write { file: self.store.file(name), source })
    }
}

fn numbered(serial: u64) -> String {
    format!("{MANIFESTS}/{serial:08}.json")
}

fn encode(envelope: &Envelope) -> Result<Vec<u8>, PublishError> {
    let bytes = serde_json::to_vec(envelope).ok();
    bytes.filter(|it| it.len() as u64 <= manifest::MAX_BYTES).ok_or(PublishError::TooLarge)
}
