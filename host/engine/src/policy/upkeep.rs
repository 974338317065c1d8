//! Keeps a slot in step with the policy folder and the state folder.

use std::sync::Arc;
use std::time::Instant;

use weir_base::settings::SettingsError;
use weir_base::{clock, text};

use super::book;
use super::book::Book;
use super::context::Shared;
use super::file::{Look, POLICY_FILE, REMOVAL_GRACE, SHADOW_FILE, Step, Tracker};
use super::generation::Generation;
use super::lineup::Lineup;
use super::slot::{Control, Slot};
use super::status::{Override, OverrideKind};
use crate::decision::Decision;
use crate::sandbox::Digest;

impl<D: Decision> Slot<D> {
    /// Takes up where the last run left off, then looks at the policy folder.
    pub(super) fn restore(shared: &Arc<Shared>) -> Result<Self, SettingsError> {
        let settings = shared.settings.load();
        let builtin = Generation::builtin(&settings)?;
        let given = Arc::clone(&builtin.settings);

        let mut book = Book::load(&shared.state, D::KIND);
        // A host that has only ever had the built-in has nothing worth a write.
        let unsaved = book != Book::default();
        let recall = |digest: &Digest| {
            book::recall(&shared.state, D::KIND, digest)
                .and_then(|code| Generation::vet(&code, &given).map_err(|error| error.to_string()))
                .map_err(|why| format!("module {} served before, but {why}", digest.short()))
                .inspect_err(|why| tracing::warn!(decision = D::KIND.name(), "{why}"))
        };
        let mut previous = book.previous.as_ref().and_then(|digest| recall(digest).ok());
        let serving = match book.serving.as_ref().map(recall).transpose() {
            Ok(serving) => serving,
            // As after faults, the module before it serves. One that was rolled back must not.
            Err(reason) if book.override_.is_some() => {
                let (kind, since) = (OverrideKind::Faulting, clock::wall());
                book.override_ = Some(Override { kind, since, reason });
                previous.take()
            }
            Err(_) => {
                book.file = None;
                None
            }
        };
        let serving = serving.unwrap_or_else(|| Arc::clone(&builtin));
        let previous_code = previous.as_ref().map(|previous| &*previous.code);
        book.turn_page(&serving.code, previous_code, "Weir started", clock::wall());

        let lineup = Lineup::new(book.generation, serving, previous, builtin);
        let control = Control {
            book,
            unsaved,
            file: Tracker::default(),
            file_error: None,
            folder_missing: false,
            retired: Vec::new(),
        };
        let slot = Self::new(shared, lineup, control);
        // A file that is missing at a start is not in the middle of being replaced.
        let now = clock::now();
        slot.follow_files(now);
        slot.follow_files(now + REMOVAL_GRACE);
        Ok(slot)
    }

    /// Looks at the policy folder, and does whatever else is due.
    pub(super) fn tend(&self, now: Instant) {
        if self.lineup.load().serving.is_benched() {
            let _ = self.step_back(OverrideKind::Faulting);
        }
        self.follow_files(now);
        self.catch_up();
        let is_unused = |lineup: &mut Arc<_>| Arc::strong_count(lineup) == 1;
        let unused: Vec<_> = self.control.lock().retired.extract_if(.., is_unused).collect();
        drop(unused);
    }

    fn catch_up(&self) {
        let _turn = self.turn.lock();
        let control = self.control.lock();
        if control.unsaved {
            let (book, lineup) = (control.book.clone(), self.lineup.load_full());
            drop(control);
            if self.save(&book, &lineup) {
                let mut control = self.control.lock();
                control.unsaved = control.book.generation != book.generation;
            }
        }
    }

    fn follow_files(&self, now: Instant) {
        let folder_missing = self.shared.dir.as_ref().is_some_and(|dir| !dir.exists());
        self.control.lock().folder_missing = folder_missing;
        // A folder that is not mounted yet has not had its files removed.
        if !folder_missing {
            self.follow_policy_file(self.look(POLICY_FILE), now);
            self.shadow.follow(self.look(SHADOW_FILE), &self.lineup.load().serving.settings, now);
        }
    }

    fn follow_policy_file(&self, look: Look, now: Instant) {
        let step = {
            let Control { file, book, .. } = &mut *self.control.lock();
            file.observe(look, book.file.as_ref(), now)
        };
        match step {
            Step::Stay => {}
            Step::Settled => self.complain(None),
            Step::Complain(why) => self.complain(Some(why)),
            Step::Load(bytes) => {
                self.complain(self.serve_file(bytes).err().map(|error| error.to_string()))
            }
            Step::Removed => self.serve_builtin(),
        }
    }

    fn complain(&self, why: Option<String>) {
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
