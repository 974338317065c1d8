//! Keeps a slot in step with the policy folder, the store, the compiler and the state folder.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use weir_base::text;

use super::code::Source;
use super::compiler::Urgency;
use super::file::{FileState, Step};
use super::folder::{Files, POLICY_FILE};
use super::slot::{Control, PolicySlot};
use crate::decision::Decision;

impl<D: Decision> PolicySlot<D> {
    /// Does what needs no look at the policy folder: rolls back a quarantined module, validates
    /// what has been compiled, stores the manifest and frees unused chains.
    pub(super) fn reconcile(&self) {
        self.resolve_pending();
        if self.chain.load().serving.is_quarantined() {
            self.leave_quarantined();
        }
        self.save_if_behind();
        let is_unused = |chain: &mut Arc<_>| Arc::strong_count(chain) == 1;
        let unused: Vec<_> = self.control.lock().retired.extract_if(.., is_unused).collect();
        drop(unused);
    }

    fn save_if_behind(&self) {
        let _swapping = self.swap_lock.lock();
        let mut control = self.control.lock();
        if control.saved.is_none() {
            control.saved = Some(self.save(&control.manifest, &self.chain.load()));
        }
    }

    /// `None` means that the folder cannot be read, so that its files stay as they were. Where it had
    /// none, the store still decides: a canary must be able to go back.
    pub(super) fn follow_files(&self, files: Option<Files>, now: Instant) {
        let given = || Arc::clone(&self.chain.load().builtin.settings);
        let (policy, shadow) = files.map(|files| (files.policy, files.shadow)).unzip();
        if let Some(policy) = policy.or_else(|| self.had_no_file().then_some(FileState::Absent)) {
            self.follow_policy_file(policy, now);
        }
        if let Some(shadow) = shadow.or((!self.shadow.has_file()).then_some(FileState::Absent)) {
            let published = self.published(|it| &it.shadow);
            self.shadow.follow(shadow, published, &given(), &self.context.compiler, now);
        }
        self.serve_candidate();
        self.shadow.start_if_compiled(&given());
        self.end_start_if_settled();
    }

    /// At the last poll, or else before the restart.
    fn had_no_file(&self) -> bool {
        let published = self.published(|it| &it.serving).id();
        let control = self.control.lock();
        control.file.is_removed() || (published.is_some() && control.manifest.file == published)
    }

    /// Lets the built-in answer, unless a module may still take its place.
    fn end_start_if_settled(&self) {
        let has_candidate = self.control.lock().candidate.is_some();
        let serving = &self.chain.load().serving;
        let is_settled = match serving.code.source {
            Source::Builtin => !has_candidate,
            Source::File => !serving.is_pending,
        };
        if is_settled && self.awaits_file.swap(false, Ordering::Release) {
            self.notify_listeners();
        }
    }

    fn follow_policy_file(&self, found: FileState, now: Instant) {
        let published = self.published(|it| &it.serving);
        let step = {
            let Control { file, manifest, candidate, .. } = &mut *self.control.lock();
            // An operator's choice ends with a change of the file, but wins over the store.
            let is_overridden = manifest.file.is_none() && manifest.is_overridden_by_operator();
            let published = if is_overridden { FileState::Absent } else { published };
            let step = file.observe(found, published, manifest.file.as_ref(), now);
            candidate.take_if(|it| step == Step::Settled || file.seen() != Some(&it.id()));
            step
        };
        match step {
            Step::Stay => {}
            Step::Settled => self.set_file_error(None),
            Step::Report(why) => self.set_file_error(Some(why)),
            Step::Load(content) => {
                let bundle = self.context.compiler.submit_content(content, Urgency::ToServe);
                self.control.lock().candidate = Some(bundle);
            }
            Step::Removed => self.serve_builtin(),
        }
    }

    /// It stays the candidate until it serves, so that the slot never looks settled in between.
    fn serve_candidate(&self) {
        let candidate = self.control.lock().candidate.clone();
        if let Some(bundle) = candidate.filter(|bundle| !bundle.code.is_compiling()) {
            self.set_file_error(self.serve_file(&bundle).err().map(|error| error.to_string()));
            // Installing a module has already done this.
            if self.control.lock().candidate.take().is_some() {
                self.notify_listeners();
            }
        }
    }

    /// Tries the refused files again, since the compiler's limits have changed.
    pub(super) fn retry_rejected(&self) {
        self.control.lock().file.retry_rejected();
        self.shadow.retry_rejected();
    }

    fn set_file_error(&self, why: Option<String>) {
        let error = why.map(|why| {
            let path = self.context.folder.path(D::KIND, POLICY_FILE);
            let module = match path.filter(|_| self.control.lock().file.has_file()) {
                Some(path) => format!("`{}`", path.display()),
                None => "the published module".to_owned(),
            };
            text::printable(&format!("{module} is not in service: {why}"), 2048)
        });
        let before = std::mem::replace(&mut self.control.lock().file_error, error.clone());
        if let Some(error) = error.filter(|error| before.as_ref() != Some(error)) {
            tracing::warn!(decision = D::KIND.name(), "{error}");
        }
    }
}
