//! The settings of a running host. A change from any source is checked whole, policies included,
//! and then applied whole or not at all.

mod ledger;
mod overrides;
mod reload;
mod scribe;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use weir_base::clock;
use weir_base::outlook::Outlook;
use weir_base::settings::{
    Edit, Layer, Layers, Pairs, Schema, Settings, SettingsError, SettingsWatch, Sources,
};
use weir_base::state::StateDir;
use weir_base::worker::{Bell, Woken, Worker};

pub use self::ledger::{Change, SettingsStatus};
use self::ledger::{Content, Ledger};
pub use self::overrides::Edited;
use self::overrides::Stored;
use self::reload::FileFollower;
use self::scribe::Scribe;
use crate::policy::Policies;

/// The file and `--set`, read and checked, before the state folder and the policies are known.
pub struct Loaded {
    layers: Layers,
    settings: Arc<Settings>,
    file: Option<FileFollower>,
}

#[derive(Clone)]
pub struct LiveSettings(Arc<Shared>);

struct Shared {
    ledger: Mutex<Ledger>,
    policies: Policies,
    published: watch::Sender<Arc<Settings>>,
    /// A copy, so that status never waits for a change to be tried.
    status: Mutex<SettingsStatus>,
    /// Taken before `ledger`. No lock is held while the disk is touched.
    overrides: Mutex<Stored>,
    scribe: Arc<Scribe>,
    worker: Mutex<Background>,
}

enum Background {
    NotNeededYet,
    Running(Worker),
    Stopped,
}

impl Loaded {
    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// Adds the layers that the cluster `remembered` and the stored overrides, and starts the
    /// policies with the result. What no longer validates is reported and left out, so
    /// `start_policies` may be called more than once.
    pub fn start(
        self,
        state: StateDir,
        remembered: Vec<(Layer, Pairs)>,
        mut start_policies: impl FnMut(&Arc<Settings>) -> Result<Policies, SettingsError>,
    ) -> Result<(LiveSettings, Policies), SettingsError> {
        let schema = self.settings.schema();
        let overrides = Stored::load(&state, clock::now(), clock::wall());
        let file = self.file.as_ref().map(|file| file.path().to_owned());
        if let Some(empty) = self.file.as_ref().filter(|file| file.is_empty()) {
            let name = empty.path().display().to_string();
            if overrides.filled_file.as_ref() == Some(&name) {
                return Err(SettingsError::new(format!("{name}: {}", reload::EMPTIED)));
            }
            tracing::warn!("the settings file `{name}` is empty, so it sets nothing");
        }

        let local = vec![(Layer::Local, overrides.pairs(schema))];
        let mut attempt = |stored: &[(Layer, Pairs)]| {
            let mut layers = self.layers.clone();
            stored.iter().for_each(|(layer, pairs)| layers.replace(*layer, pairs.clone()));
            let settings = Arc::new(layers.resolve()?);
            Ok::<_, SettingsError>((start_policies(&settings)?, layers, settings))
        };
        let (policies, layers, settings) = attempt(&[&*remembered, &*local].concat())
            .or_else(|_| attempt(&remembered))
            .or_else(|_| attempt(&local))
            .or_else(|_| attempt(&[]))?;

        let live = LiveSettings(Arc::new(Shared {
            published: watch::Sender::new(Arc::clone(&settings)),
            ledger: Mutex::new(Ledger::new(layers, settings, policies.clone(), file)),
            policies: policies.clone(),
            status: Mutex::default(),
            overrides: Mutex::new(overrides.clone()),
            scribe: Scribe::new(state),
            worker: Mutex::new(Background::NotNeededYet),
        }));
        live.0.with_ledger(|ledger| {
            ledger.lapses = overrides.lapses();
            let _ =
                ledger.offer(Content::Pairs(Layer::Local, overrides.pairs(schema)), clock::wall());
        });
        if let Some(ticket) = self.file.as_ref().and_then(|file| live.0.note_filled(file)) {
            live.0.scribe.outcome(ticket);
        }
        if live.0.lapse(clock::now()).is_some() || self.file.is_some() {
            live.wake_worker(self.file);
        }
        Ok((live, policies))
    }
}

impl LiveSettings {
    /// Leaves the relations between keys to [`Loaded::start`], since stored layers may mend them.
    pub fn load(schema: &'static Schema, mut sources: Sources) -> Result<Loaded, SettingsError> {
        let layers = sources.layers(schema)?;
        let file = sources.into_content().and_then(|content| FileFollower::new(schema, content));
        Ok(Loaded { settings: Arc::new(layers.resolve_each()?), layers, file })
    }

    pub fn watch(&self) -> SettingsWatch {
        self.0.published.subscribe()
    }

    pub fn current(&self) -> Arc<Settings> {
        Arc::clone(&self.0.published.borrow())
    }

    /// Takes a layer that is kept elsewhere. If it is refused, status says so, and it is tried again
    /// after each change of another layer. Blocks while the policies are configured.
    pub fn replace_layer(&self, layer: Layer, pairs: Pairs) -> Result<(), SettingsError> {
        self.0.with_ledger(|ledger| ledger.offer(Content::Pairs(layer, pairs), clock::wall()))
    }

    /// Whether [`Self::replace_layer`] would take it.
    pub fn vet_layer(&self, layer: Layer, pairs: Pairs) -> Result<(), SettingsError> {
        self.0.ledger.lock().vet(&Content::Pairs(layer, pairs))
    }

    /// Why a layer's latest content is not in force, if it is not.
    pub fn refusal(&self, layer: Layer) -> Option<String> {
        self.0.status.lock().refused.get(&layer).cloned()
    }

    /// Changes this host's own overrides. They are in force before the disk is touched.
    pub fn edit_local(&self, edit: &Edit) -> Result<Edited, SettingsError> {
        edit.check(self.current().schema(), Layer::Local)?;
        let mut overrides = self.0.overrides.lock();
        let edited =
            overrides.edited(self.current().schema(), edit, clock::now(), clock::wall())?;
        self.0.with_ledger(|ledger| {
            let content = Content::Pairs(Layer::Local, edited.pairs(self.current().schema()));
            let apply =
                if edit.lapse_after.is_some() { Ledger::apply_alone } else { Ledger::apply };
            match apply(ledger, &content, clock::wall()) {
                // Stored overrides that were refused at the start can be unset one at a time.
                Err(_) if edit.set.is_empty() && ledger.is_refused(Layer::Local) => {
                    let _ = ledger.offer(content, clock::wall());
                }
                applied => applied?,
            }
            ledger.lapses = edited.lapses();
            // What is still overdue is found again in a moment.
            ledger.overdue.clear();
            Ok::<_, SettingsError>(())
        })?;
        let needs_worker = !edited.lapses().is_empty() || !overrides.lapses().is_empty();
        let ticket = self.0.scribe.submit(edited.clone());
        *overrides = edited;
        drop(overrides);
        if needs_worker {
            self.wake_worker(None);
        }
        Ok(Edited { not_stored: self.0.scribe.outcome(ticket) })
    }

    pub fn status(&self, outlook: &mut Outlook) -> SettingsStatus {
        let status = self.0.status.lock().clone();
        outlook.alerts.extend(status.alerts());
        status
    }

    /// What the settings and the policies find unwise.
    pub fn warnings(&self) -> Vec<String> {
        [self.current().warnings(), &self.0.policies.warnings()].concat()
    }

    pub fn stop(&self) {
        let worker = std::mem::replace(&mut *self.0.worker.lock(), Background::Stopped);
        drop(worker);
        self.0.scribe.stop();
    }

    fn wake_worker(&self, file: Option<FileFollower>) {
        let mut background = self.0.worker.lock();
        match &*background {
            Background::Running(worker) => worker.ring(),
            Background::Stopped => {}
            Background::NotNeededYet => {
                let (shared, bell) = (Arc::downgrade(&self.0), Arc::new(Bell::default()));
                let file = file.map(|file| file.ringing(Arc::clone(&bell)));
                match Worker::spawn("weir-settings", bell, move |bell| work(&shared, bell, file)) {
                    Ok(worker) => *background = Background::Running(worker.never_awaited()),
                    Err(error) => tracing::error!("settings will not reload or lapse: {error}"),
                }
            }
        }
    }
}

impl Shared {
    /// Publishes what `change` did before the next change can begin.
    fn with_ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = self.ledger.lock();
        let result = change(&mut ledger);
        self.published.send_if_modified(|published| {
            !Arc::ptr_eq(&std::mem::replace(published, ledger.settings()), published)
        });
        *self.status.lock() = ledger.status();
        result
    }

    /// Ends the overrides that are due, and says when to come back. An edit that cannot end holds
    /// up no other.
    fn lapse(&self, now: Instant) -> Option<Duration> {
        let mut overrides = self.overrides.lock();
        let due = overrides.due(now);
        if !due.is_empty() {
            self.with_ledger(|ledger| {
                let mut end = |edits: &BTreeSet<_>| {
                    let rest = overrides.without(edits);
                    ledger.apply(
                        &Content::Pairs(Layer::Local, rest.pairs(ledger.settings().schema())),
                        clock::wall(),
                    )?;
                    self.scribe.submit(rest.clone());
                    *overrides = rest;
                    Ok::<_, SettingsError>(())
                };
                let mut overdue = Vec::new();
                if end(&due).is_err() {
                    let refusals = due.iter().filter_map(|&edit| end(&[edit].into()).err());
                    overdue = refusals.map(|refusal| refusal.to_string()).collect();
                }
                (ledger.overdue, ledger.lapses) = (overdue, overrides.lapses());
            });
        }
        overrides.next_wait(now)
    }

    /// Lets the next start tell a file that was emptied from one that never held anything.
    fn note_filled(&self, file: &FileFollower) -> Option<u64> {
        let (mut overrides, name) =
            (self.overrides.lock(), Some(file.path().display().to_string()));
        if file.is_empty() || overrides.filled_file == name {
            return None;
        }
        overrides.filled_file = name;
        Some(self.scribe.submit(overrides.clone()))
    }
}

fn work(shared: &Weak<Shared>, bell: &Bell, mut file: Option<FileFollower>) {
    while let Some(shared) = shared.upgrade() {
        if let Some(file) = &mut file
            && let Some(content) = file.look(clock::now())
        {
            let _ = shared.with_ledger(|ledger| ledger.offer(content, clock::wall()));
            shared.note_filled(file);
        }
        let waits = [shared.lapse(clock::now()), file.as_ref().map(FileFollower::next_wait)];
        drop(shared);
        match bell.wait(waits.into_iter().flatten().min().unwrap_or(Duration::MAX)) {
            Woken::Stopping => return,
            // The file's folder may be a busy one.
            Woken::Rung => bell.rest(reload::SETTLE),
            Woken::TimedOut => {}
        }
    }
}
