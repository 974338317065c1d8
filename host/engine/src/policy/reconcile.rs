//! Keeps a slot in step with the policy folder and the state folder.

use std::sync::Arc;
use std::time::Instant;

use weir_base::settings::SettingsError;
use weir_base::{clock, text};

use super::chain::FallbackChain;
use super::context::PolicyContext;
use super::file::{FileState, POLICY_FILE, REMOVAL_GRACE, SHADOW_FILE, Step, Tracker};
use super::generation::Generation;
use super::manifest::{self, PolicyManifest};
use super::slot::{Control, PolicySlot};
use super::status::{Override, OverrideKind};
use crate::decision::Decision;
use crate::sandbox::Digest;

impl<D: Decision> PolicySlot<D> {
    /// Restores the modules of the last run, then polls the policy folder.
    pub(super) fn restore(context: &Arc<PolicyContext>) -> Result<Self, SettingsError> {
        let settings = context.settings.load();
        let builtin = Generation::builtin(&settings)?;
        let given = Arc::clone(&builtin.settings);

        let mut manifest = PolicyManifest::load(&context.state, D::KIND);
        // A host that has only ever had the built-in has nothing worth a write.
        let unsaved = manifest != PolicyManifest::default();
        let load_module = |digest: &Digest| {
            manifest::load_module(&context.state, D::KIND, digest)
                .and_then(|code| {
                    Generation::validate(&code, &given).map_err(|error| error.to_string())
                })
                .map_err(|why| format!("module {} served before, but {why}", digest.short()))
                .inspect_err(|why| tracing::warn!(decision = D::KIND.name(), "{why}"))
        };
        let mut previous = manifest.previous.as_ref().and_then(|digest| load_module(digest).ok());
        let serving = match manifest.serving.as_ref().map(load_module).transpose() {
            Ok(serving) => serving,
            // Serve the previous module, as after faults. The policy file may hold a module that
            // was rolled back, which must not return.
            Err(reason) if manifest.override_.is_some() => {
                let (kind, since) = (OverrideKind::Faulting, clock::wall());
                manifest.override_ = Some(Override { kind, since, reason });
                previous.take()
            }
            Err(_) => {
                manifest.file = None;
                None
            }
        };
        let serving = serving.unwrap_or_else(|| Arc::clone(&builtin));
        let previous_code = previous.as_ref().map(|previous| &*previous.code);
        manifest.advance(&serving.code, previous_code, "Weir started", clock::wall());

        let chain = FallbackChain::new(manifest.generation, serving, previous, builtin);
        let control = Control {
            manifest,
            unsaved,
            file: Tracker::default(),
            file_error: None,
            folder_missing: false,
            retired: Vec::new(),
        };
        let slot = Self::new(context, chain, control);
        // A file that is missing at a start is not in the middle of being replaced.
        let now = clock::now();
        slot.follow_files(now);
        slot.follow_files(now + REMOVAL_GRACE);
        Ok(slot)
    }

    /// Rolls back a quarantined module, polls the policy folder, retries a failed save and frees
    /// unused chains.
    pub(super) fn reconcile(&self, now: Instant) {
        if self.chain.load().serving.is_quarantined() {
            let _ = self.revert(OverrideKind::Faulting);
        }
        self.follow_files(now);
        self.save_if_behind();
        let is_unused = |chain: &mut Arc<_>| Arc::strong_count(chain) == 1;
        let unused: Vec<_> = self.control.lock().retired.extract_if(.., is_unused).collect();
        drop(unused);
    }

    fn save_if_behind(&self) {
        let _swapping = self.swap_lock.lock();
        let control = self.control.lock();
        if control.unsaved {
            let (manifest, chain) = (control.manifest.clone(), self.chain.load_full());
            drop(control);
            if self.save(&manifest, &chain) {
                let mut control = self.control.lock();
                control.unsaved = control.manifest.generation != manifest.generation;
            }
        }
    }

    fn follow_files(&self, now: Instant) {
        let folder_missing = self.context.dir.as_ref().is_some_and(|dir| !dir.exists());
        self.control.lock().folder_missing = folder_missing;
        // A folder that is not mounted yet has not had its files removed.
        if !folder_missing {
            self.follow_policy_file(self.read_file(POLICY_FILE), now);
            let chain = self.chain.load();
            self.shadow.follow(self.read_file(SHADOW_FILE), &chain.serving.settings, now);
        }
    }

    fn follow_policy_file(&self, found: FileState, now: Instant) {
        let step = {
            let Control { file, manifest, .. } = &mut *self.control.lock();
            file.observe(found, manifest.file.as_ref(), now)
        };
        match step {
            Step::Stay => {}
            Step::Settled => self.set_file_error(None),
            Step::Report(why) => self.set_file_error(Some(why)),
            Step::Load(bytes) => {
                self.set_file_error(self.serve_file(bytes).err().map(|error| error.to_string()))
            }
            Step::Removed => self.serve_builtin(),
        }
    }

    fn set_file_error(&self, why: Option<String>) {
        let path = self.path(POLICY_FILE).unwrap_or_default();
        let error = why.map(|why| {
            text::printable(&format!("`{}` is not in service: {why}", path.display()), 2048)
        });
        let before = std::mem::replace(&mut self.control.lock().file_error, error.clone());
        if let Some(error) = error.filter(|error| before.as_ref() != Some(error)) {
            tracing::warn!(decision = D::KIND.name(), "{error}");
        }
    }
}
