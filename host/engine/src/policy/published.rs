//! Modules that come from the fleet's store, and the settings that travel with them.
//!
//! A published module takes the place of a file that the policy folder does not have. From there on
//! its life is that of any other module.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_base::audit::Author;
use weir_base::settings::{Pairs, Schema};

use super::code::{Code, Content};
use super::file::FileState;
use super::slot::PolicySlot;
use super::status::{OverrideKind, ShadowStatus};
use crate::decision::configure::Setting;
use crate::decision::{Decision, DecisionKind};
use crate::sandbox::Digest;

/// What the store gives a host. A decision that it does not list has no published module.
pub type Assignments = BTreeMap<DecisionKind, Assignment>;

/// The published modules of one decision.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// None for the built-in.
    pub serving: Option<Published>,
    /// The module to compare with it.
    pub shadow: Option<Published>,
    /// Who is recorded for a change of the serving module.
    pub author: Author,
}

/// A module's bytes with its own settings. Clones share both.
#[derive(Clone, Debug, PartialEq)]
pub struct Published(Content);

/// How far a host has come with an [`Assignment`].
#[derive(Clone, Debug)]
pub struct Uptake {
    /// The state of the module that is to serve.
    pub serving: ServingState,
    /// The published shadow, once it runs or has been refused.
    pub shadow: Option<ShadowStatus>,
    /// Whether a file in the policy folder takes the place of any published shadow.
    pub has_own_shadow: bool,
}

/// Whether the assigned module serves.
#[derive(Clone, Debug, PartialEq)]
pub enum ServingState {
    /// It is being compiled or validated.
    Loading,
    /// It serves.
    Serving {
        /// The latest of its calls that failed.
        fault: Option<String>,
    },
    /// It failed validation or kept faulting, for this reason.
    Failed(String),
    /// A file in the policy folder wins.
    LocalFile,
    /// The policy folder has never been read, and a file in it would win.
    FolderUnread,
    /// An operator's promotion or rollback wins.
    Overridden,
}

/// The settings that were published with a module. None if it was not published.
pub(super) type OwnSettings = Option<Arc<Pairs>>;

/// A compiled module with its own settings. Two bundles can share one [`Code`].
#[derive(Clone)]
pub(super) struct Bundle {
    pub(super) code: Arc<Code>,
    pub(super) own: OwnSettings,
}

impl Published {
    /// Hashes the bytes.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(Content { own: Some(Arc::default()), ..bytes.into() })
    }

    pub(super) fn of_code(code: &Code) -> Self {
        let (digest, bytes) = (code.digest.clone(), Arc::clone(&code.bytes));
        Self(Content { digest, bytes, own: Some(Arc::default()) })
    }

    /// The same module with these settings.
    #[must_use]
    pub fn with_settings(&self, settings: &Pairs) -> Self {
        Self(Content { own: Some(Arc::new(settings.clone())), ..self.0.clone() })
    }

    /// The SHA-256 of its bytes, in hexadecimal.
    pub fn sha256(&self) -> String {
        self.0.digest.to_string()
    }

    /// The module's file.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl Bundle {
    /// Tells offers apart. That of a file is its digest, as `policy-<decision>.json` has it.
    pub(super) fn id(&self) -> Digest {
        offer_id(&self.code.digest, &self.own)
    }

    /// Its own settings, below those that the host gives it.
    pub(super) fn settings(&self, given: &Arc<[Setting]>) -> Arc<[Setting]> {
        let Some(own) = self.own.as_ref().filter(|own| !own.is_empty()) else {
            return Arc::clone(given);
        };
        let given = given.iter().map(|setting| (setting.key.clone(), setting.text.clone()));
        Setting::of_pairs(Pairs::clone(own).into_iter().chain(given).collect()).into()
    }
}

/// Such as `3fa2c1d09b7e with weir.policy.write.min-free=10gb`, or `built-in`.
pub fn describe_module(sha256: Option<&str>, own: Option<&Pairs>, schema: &Schema) -> String {
    let Some(sha256) = sha256 else { return "built-in".to_owned() };
    let settings = own.into_iter().flatten();
    let settings: Vec<_> =
        settings.map(|(key, text)| format!("{key}={}", schema.shown(key, text))).collect();
    let with = if settings.is_empty() { "" } else { " with " };
    format!("{sha256:.12}{with}{}", settings.join(", "))
}

pub(super) fn offer_id(digest: &Digest, own: &OwnSettings) -> Digest {
    match own {
        Some(own) => Digest::of(&serde_json::to_vec(&(digest, own)).unwrap_or_default()),
        None => digest.clone(),
    }
}

impl<D: Decision> PolicySlot<D> {
    /// One of the assigned modules, as if it were a file.
    pub(super) fn published(&self, choose: fn(&Assignment) -> &Option<Published>) -> FileState {
        let Some(assignments) = &*self.context.assignments.lock() else {
            return FileState::Unknown;
        };
        let module = assignments.get(&D::KIND).and_then(|it| choose(it).clone());
        module.map_or(FileState::Absent, |module| FileState::Present(module.0))
    }

    pub(super) fn publisher(&self) -> Option<Author> {
        Some(self.context.assignments.lock().as_ref()?.get(&D::KIND)?.author.clone())
    }

    pub(super) fn uptake(&self) -> Uptake {
        let wanted_shadow = self.published(|it| &it.shadow).id();
        Uptake {
            serving: self.serving_state(),
            shadow: wanted_shadow.and_then(|id| self.shadow.status_of(&id)),
            has_own_shadow: self.shadow.has_file(),
        }
    }

    fn serving_state(&self) -> ServingState {
        let wanted = self.published(|it| &it.serving).id();
        let last_fault = self.faults.lock().status.last.clone();
        let is_folder_unavailable = self.context.folder.is_unavailable();
        let control = self.control.lock();
        let serving = &self.chain.load().serving;
        let manifest = &control.manifest;
        if control.file.has_file() {
            return ServingState::LocalFile;
        }
        if !control.file.is_removed() && is_folder_unavailable {
            return ServingState::FolderUnread;
        }
        if manifest.is_overridden_by_operator() {
            return ServingState::Overridden;
        }
        if manifest.file != wanted {
            let is_refused = control.candidate.is_none() && control.file.seen() == wanted.as_ref();
            let error = control.file_error.clone().filter(|_| is_refused);
            return error.map_or(ServingState::Loading, ServingState::Failed);
        }
        if let Some(it) = manifest.override_.as_ref().filter(|it| it.kind == OverrideKind::Faulting)
        {
            return ServingState::Failed(it.reason.clone());
        }
        if serving.is_pending {
            let refusal = serving.code.refusal.lock().clone();
            return refusal.map_or(ServingState::Loading, ServingState::Failed);
        }
        let fault = last_fault.filter(|fault| fault.generation == manifest.generation);
        ServingState::Serving { fault: fault.map(|fault| fault.message) }
    }
}
