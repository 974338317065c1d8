//! The folders that the policy evaluates together, and so get one verdict for each class.
//!
//! Fluss locks a whole server. Kafka keeps each partition in one log folder, so there each folder
//! is a scope of its own.

use std::cmp::Reverse;
use std::path::PathBuf;

use weir_base::settings::Settings;
use weir_engine::decision::write::Verdict;

use super::class_state::ClassState;
use super::folders;
use super::lock_record::Locks;
use super::volumes::VolumeView;
use crate::server::folders::{client_dirs, data_dirs};
use crate::server::kafka::is_kafka;

pub(super) struct Scope {
    /// None if the scope covers all folders.
    pub(super) folder: Option<PathBuf>,
    /// False for a metadata log, whose verdicts only say when to sample again.
    pub(super) is_enforced: bool,
    /// One for each class.
    pub(super) class_states: Vec<ClassState>,
    /// The usage of its fullest volume, in millionths.
    usage: u64,
}

impl Scope {
    pub(super) fn all(settings: &Settings, classes: &[String], locks: &Locks) -> Vec<Self> {
        if !is_kafka(settings) {
            return vec![Self::new(None, true, classes, locks)];
        }
        let enforced = client_dirs(settings);
        let scope = |dir: PathBuf| {
            let is_enforced = enforced.contains(&dir);
            Self::new(Some(dir), is_enforced, classes, locks)
        };
        data_dirs(settings).into_iter().map(scope).collect()
    }

    fn new(folder: Option<PathBuf>, is_enforced: bool, classes: &[String], locks: &Locks) -> Self {
        let mut scope = Self { folder, is_enforced, class_states: Vec::new(), usage: 0 };
        let names_folders = locks.keys().any(|key| key.starts_with('.'));
        let was_open = names_folders && scope.key().is_some_and(|key| !locks.contains_key(&key));
        let lock = |class| locks.get(class).copied().filter(|_| !was_open);
        scope.class_states =
            classes.iter().map(|class| ClassState::inherited(lock(class))).collect();
        scope
    }

    /// Returns the volumes in this scope, and records their highest usage.
    pub(super) fn select<'a>(&mut self, views: &'a mut [VolumeView]) -> Vec<&'a mut VolumeView> {
        let is_own = |view: &&mut VolumeView| self.folder.iter().all(|own| view.dirs.contains(own));
        let own: Vec<_> = views.iter_mut().filter(is_own).collect();
        let usage = own.iter().filter_map(|view| view.usage_ratio()).fold(0.0, f64::max);
        self.usage = (usage * 1e6) as u64;
        own
    }

    /// Its name in the record of locks, where no class starts with a dot.
    fn key(&self) -> Option<String> {
        self.folder.as_deref().map(|folder| format!(".{}", folders::id(folder)))
    }
}

/// The verdict for all of the server: the fullest scope's rejection, or else the lowest rate.
pub(super) fn strictest(scopes: &[Scope], class: usize) -> &Verdict {
    let enforced = scopes.iter().filter(|scope| scope.is_enforced);
    let verdicts = enforced.filter_map(|it| Some((&it.class_states.get(class)?.verdict, it.usage)));
    let strictest = verdicts.max_by_key(|&(verdict, usage)| match verdict {
        Verdict::Allow => (0, Reverse(0), 0),
        Verdict::Throttle(rate) => (1, Reverse(*rate), 0),
        Verdict::Reject(_) => (2, Reverse(0), usage),
    });
    strictest.map_or(&Verdict::Allow, |(verdict, _)| verdict)
}

/// Each class that is refused anywhere, and each folder that refuses any class.
pub(super) fn locks<'a>(scopes: &[Scope], classes: impl Iterator<Item = &'a str>) -> Locks {
    let mut locks = Locks::new();
    for (index, class) in classes.enumerate() {
        for scope in scopes.iter().filter(|scope| scope.is_enforced) {
            if let Some(cause) = scope.class_states.get(index).and_then(ClassState::cause) {
                locks.insert(class.to_owned(), cause);
                locks.extend(scope.key().map(|key| (key, cause)));
            }
        }
    }
    locks
}
