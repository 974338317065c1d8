//! The settings of a running host. A change from any source is checked whole, policies included,
//! and then applied whole or not at all.

mod layer_state;
mod overrides;
mod reload;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use weir_base::audit::{AuditEntry, AuditLog, Author, ValueChange};
use weir_base::clock;
use weir_base::settings::{
    Edit, Layer, Layers, Pairs, Schema, Settings, SettingsError, SettingsWatch, Sources,
};
use weir_base::state::{PendingWrite, StateDir};
use weir_base::status_builder::StatusBuilder;
use weir_base::worker::{Signal, Woken, Worker};

pub use self::layer_state::{Change, SettingsStatus};
use self::layer_state::{Content, LayerState};
pub use self::overrides::Edited;
use self::overrides::Stored;
use self::reload::FileFollower;
use crate::policy::Policies;

/// The file and `--set`, read and checked, before the state folder and the policies are known.
pub struct Loaded {
    layers: Layers,
    settings: Arc<Settings>,
    file: Option<FileFollower>,
}

/// The settings in force, and the ways to change them. Clones share one state.
#[derive(Clone)]
pub struct LiveSettings(Arc<LiveState>);

struct LiveState {
    applied: Mutex<LayerState>,
    policies: Policies,
    published: watch::Sender<Arc<Settings>>,
    /// A copy, so that status never waits for a change to be tried.
    status: Mutex<SettingsStatus>,
    /// Locked before `applied`. No lock is held while the disk is touched.
    overrides: Mutex<Stored>,
    state: StateDir,
    worker: Mutex<Option<Worker>>,
}

impl Loaded {
    /// The settings without the stored layers. Their relations are not checked yet.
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
        let file = self.file.as_ref().map(FileFollower::name);
        if let Some(empty) = self.file.as_ref().filter(|file| file.is_empty()) {
            let name = empty.name();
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

        policies.audit().observe(schema, &layers);
        let live = LiveSettings(Arc::new(LiveState {
            published: watch::Sender::new(Arc::clone(&settings)),
            applied: Mutex::new(LayerState::new(layers, settings, policies.clone(), file)),
            policies: policies.clone(),
            status: Mutex::default(),
            overrides: Mutex::new(overrides.clone()),
            state,
            worker: Mutex::default(),
        }));
        live.0.with_applied(|applied| {
            applied.status.expiries = overrides.expiries();
            let content = Content::Pairs(Layer::Local, overrides.pairs(schema));
            let _ = applied.offer(content, clock::wall());
        });
        if let Some(write) = self.file.as_ref().and_then(|file| live.0.note_filled(file)) {
            let _ = write.wait();
        }
        live.0.expire(clock::now());
        live.start_worker(self.file).map_err(|error| {
            SettingsError::new(format!(
                "cannot start the thread that follows the settings ({error}): raise the limit on \
                 processes"
            ))
        })?;
        Ok((live, policies))
    }
}

impl LiveSettings {
    /// Leaves the relations between keys to [`Loaded::start`], since stored layers may fix them.
    pub fn load(schema: &'static Schema, mut sources: Sources) -> Result<Loaded, SettingsError> {
        let layers = sources.layers(schema)?;
        let file = sources.into_content().and_then(|content| FileFollower::new(schema, content));
        Ok(Loaded { settings: Arc::new(layers.resolve_each()?), layers, file })
    }

    /// Follows each change that is applied.
    pub fn watch(&self) -> SettingsWatch {
        self.0.published.subscribe()
    }

    /// The settings in force.
    pub fn current(&self) -> Arc<Settings> {
        Arc::clone(&self.0.published.borrow())
    }

    /// Takes a layer that is kept elsewhere. If it is refused, status says so, and it is tried
    /// again after each change of another layer. Blocks while the policies are configured.
    pub fn replace_layer(&self, layer: Layer, pairs: Pairs) -> Result<(), SettingsError> {
        self.0.with_applied(|applied| applied.offer(Content::Pairs(layer, pairs), clock::wall()))
    }

    /// Whether [`Self::replace_layer`] would take it.
    pub fn validate_layer(&self, layer: Layer, pairs: Pairs) -> Result<(), SettingsError> {
        self.0.applied.lock().validate(&Content::Pairs(layer, pairs))
    }

    /// Why a layer's latest content is not in force, if it is not.
    pub fn refusal(&self, layer: Layer) -> Option<String> {
        self.0.status.lock().refused.get(&layer).cloned()
    }

    /// The audit log, which has each change of them.
    pub fn audit(&self) -> &AuditLog {
        self.0.policies.audit()
    }

    /// What [`Self::edit_local`] would change, if it would take the edit.
    pub fn preview_local(&self, edit: &Edit) -> Result<Vec<ValueChange>, SettingsError> {
        let schema = self.current().schema();
        edit.check(schema, Layer::Local)?;
        let overrides = self.0.overrides.lock();
        let edited = overrides.edited(schema, edit, clock::now(), clock::wall())?;
        match self.validate_layer(Layer::Local, edited.pairs(schema)) {
            Err(_) if edit.set.is_empty() && self.refusal(Layer::Local).is_some() => {}
            validated => validated?,
        }
        Ok(overrides.changes_in(&edited, schema, clock::wall()))
    }

    /// Changes this host's own overrides. They are in force before the disk is touched.
    pub fn edit_local(&self, edit: &Edit, author: &Author) -> Result<Edited, SettingsError> {
        let schema = self.current().schema();
        edit.check(schema, Layer::Local)?;
        let mut overrides = self.0.overrides.lock();
        let edited = overrides.edited(schema, edit, clock::now(), clock::wall())?;
        self.0.with_applied(|applied| {
            let content = Content::Pairs(Layer::Local, edited.pairs(schema));
            let result = match edit.expires_after {
                Some(_) => applied.apply_alone(&content, clock::wall()),
                None => applied.apply(&content, clock::wall()),
            };
            match result {
                // Stored overrides that were refused at the start can be unset one at a time.
                Err(_) if edit.set.is_empty() && applied.is_refused(Layer::Local) => {
                    let _ = applied.offer(content, clock::wall());
                }
                result => result?,
            }
            applied.status.expiries = edited.expiries();
            // What is still overdue is found again in a moment.
            applied.status.overdue.clear();
            Ok::<_, SettingsError>(())
        })?;
        let wall = clock::wall();
        let changes = overrides.changes_in(&edited, schema, wall);
        // Files are written in order, so the wait below is for both.
        self.audit().record(AuditEntry::of_settings(Layer::Local, author, changes, wall));
        let write = edited.store(&self.0.state);
        *overrides = edited;
        drop(overrides);
        self.0.worker.lock().iter().for_each(Worker::notify);
        Ok(Edited { not_stored: write.wait().err().map(|error| error.to_string()) })
    }

    /// The `settings` section of status. Its alerts go to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder) -> SettingsStatus {
        let status = self.0.status.lock().clone();
        builder.alerts.extend(status.alerts());
        status
    }

    /// The warnings of the settings and of the policies.
    pub fn warnings(&self) -> Vec<String> {
        [self.current().warnings(), &self.0.policies.warnings()].concat()
    }

    /// Stops reloading and expiring.
    pub fn stop(&self) {
        *self.0.worker.lock() = None;
    }

    fn start_worker(&self, file: Option<FileFollower>) -> io::Result<()> {
        let (state, signal) = (Arc::downgrade(&self.0), Arc::new(Signal::default()));
        let mut file = file.map(|file| file.notifying(Arc::clone(&signal)));
        let run = move |signal: &Signal| work(&state, signal, &mut file);
        *self.0.worker.lock() = Some(Worker::spawn("weir-settings", signal, run)?.detached());
        Ok(())
    }
}

impl LiveState {
    /// Publishes what `change` did before the next change can begin.
    fn with_applied<T>(&self, change: impl FnOnce(&mut LayerState) -> T) -> T {
        let mut applied = self.applied.lock();
        let result = change(&mut applied);
        self.published.send_if_modified(|published| {
            !Arc::ptr_eq(&std::mem::replace(published, applied.settings()), published)
        });
        *self.status.lock() = applied.status();
        result
    }

    /// Removes the expired overrides, and returns the time until the next expiry. An override that
    /// cannot be removed does not block the others.
    fn expire(&self, now: Instant) -> Option<Duration> {
        let mut overrides = self.overrides.lock();
        let due = overrides.due(now);
        if due.is_empty() {
            return overrides.next_wait(now);
        }
        let expiries = overrides.expiries();
        self.with_applied(|applied| {
            let mut end = |edits: &BTreeSet<_>| {
                let rest = overrides.without(edits);
                let content = Content::Pairs(Layer::Local, rest.pairs(applied.settings().schema()));
                applied.apply(&content, clock::wall())?;
                rest.store(&self.state);
                *overrides = rest;
                Ok::<_, SettingsError>(())
            };
            let mut overdue = Vec::new();
            if end(&due).is_err() {
                for &until in &due {
                    if let Err(error) = end(&[until].into()) {
                        overdue.push(overdue_alert(&expiries, until, &error));
                    }
                }
            }
            applied.status.overdue = overdue;
            applied.status.expiries = overrides.expiries();
        });
        overrides.next_wait(now)
    }

    /// Records that the file has content, so that the next start can detect that it was emptied.
    fn note_filled(&self, file: &FileFollower) -> Option<PendingWrite> {
        let mut overrides = self.overrides.lock();
        let name = Some(file.name());
        if file.is_empty() || overrides.filled_file == name {
            return None;
        }
        overrides.filled_file = name;
        Some(overrides.store(&self.state))
    }
}

fn overdue_alert(
    expiries: &BTreeMap<String, Timestamp>,
    until: Timestamp,
    error: &SettingsError,
) -> String {
    let expired = expiries.iter().filter(|(_, at)| **at == until);
    let keys: Vec<_> = expired.map(|(key, _)| key.as_str()).collect();
    format!(
        "the override of `{}` expired at {until:.0}, but stays in force because removing it would \
         make another setting invalid. Change that setting first: {error}",
        keys.join("`, `")
    )
}

fn work(state: &Weak<LiveState>, signal: &Signal, file: &mut Option<FileFollower>) {
    while let Some(state) = state.upgrade() {
        if let Some(file) = file
            && let Some(content) = file.poll(clock::now())
        {
            let _ = state.with_applied(|applied| applied.offer(content, clock::wall()));
            state.note_filled(file);
        }
        let waits = [state.expire(clock::now()), file.as_ref().map(FileFollower::next_wait)];
        drop(state);
        match signal.wait(waits.into_iter().flatten().min().unwrap_or(Duration::MAX)) {
            Woken::Stopping => return,
            // The pause bounds the work when other files in the folder change often.
            Woken::Notified => signal.pause(reload::SETTLE),
            Woken::TimedOut => {}
        }
    }
}
