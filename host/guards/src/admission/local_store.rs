//! The ledger of a standalone host, kept in its state folder.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weir_base::clock;
use weir_base::state::{StateDir, StateError};
use weir_base::worker::{Signal, Woken, Worker};

use super::batch::{Usage, WriteLimit};
use super::ledger::Ledger;
use super::{LocalResources, RequestQueue, batch};

/// Starts the ledger's thread at the first request, so a host that is never asked has none.
pub struct LocalStore(Mutex<Stage>);

enum Stage {
    Loaded(Box<LedgerWorker>),
    Running(Worker),
    Failed,
}

struct LedgerWorker {
    queue: RequestQueue,
    local_resources: Arc<LocalResources>,
    state: StateDir,
    ledger: Ledger,
    /// The pages that cannot be read, or are of a later version. Without them the count is unknown.
    missing: Vec<usize>,
    unsaved: BTreeSet<usize>,
}

impl LocalStore {
    pub(crate) fn load(
        queue: RequestQueue,
        local_resources: Arc<LocalResources>,
        state: StateDir,
    ) -> Self {
        let mut store = LedgerWorker {
            queue,
            local_resources,
            state,
            ledger: Ledger::new(PAGES),
            missing: (0..PAGES).collect(),
            unsaved: BTreeSet::new(),
        };
        // What fails now is tried again at each request.
        let _ = store.load();
        store.publish();
        Self(Mutex::new(Stage::Loaded(Box::new(store))))
    }

    /// For a host that was standalone and joins a cluster, whose ledger does not have its
    /// reservations.
    pub fn warn_of_old_reservations(state: &StateDir) {
        type Names = BTreeMap<String, serde::de::IgnoredAny>;
        let page = |number| state.load::<Names>(&file_name(number), VERSION).ok().flatten();
        if let names @ 1.. = (0..PAGES).filter_map(page).map(|names| names.len()).sum::<usize>() {
            tracing::warn!(
                "{names} reservations made before this host joined the cluster do not count: \
                 request them again, then remove `reservations-*.json` from the state folder"
            );
        }
    }

    /// Wakes the ledger's thread for a waiting request, and starts it if needed.
    pub(super) fn notify(&self) {
        let mut stage = self.0.lock();
        *stage = match std::mem::replace(&mut *stage, Stage::Failed) {
            Stage::Loaded(store) => {
                Worker::spawn("weir-ledger", Arc::default(), |signal| store.run(signal))
                    .inspect_err(|error| tracing::error!("cannot start the ledger thread: {error}"))
                    .map_or(Stage::Failed, Stage::Running)
            }
            stage => stage,
        };
        if let Stage::Running(worker) = &*stage {
            worker.notify();
        }
    }
}

impl LedgerWorker {
    fn run(mut self, signal: &Signal) {
        loop {
            while self.queue.take_waiting() {
                self.serve();
            }
            let woken =
                signal.wait(if self.unsaved.is_empty() { Duration::MAX } else { SAVE_RETRY });
            self.save();
            if woken == Woken::Stopping {
                return;
            }
        }
    }

    fn serve(&mut self) {
        if let Err(fault) = self.load() {
            return self.queue.fail_all(&fault.to_string());
        }
        let servers = [self.local_resources.server(clock::now())];
        let facts =
            self.queue.facts(&servers, None, WriteLimit { bytes: u64::MAX, page_overhead: 0 });
        let outcomes = batch::decide(&mut self.ledger, &facts, self.queue.requests());
        // A full disk must not stop creates, so the ledger in memory is the one that counts.
        self.unsaved.extend(self.ledger.changed());
        self.ledger.commit();
        self.save();
        self.publish();
        self.queue.answer(outcomes);
    }

    /// A corrupt page is set aside and reported by the state folder, and the count goes on without
    /// it.
    fn load(&mut self) -> Result<(), StateError> {
        while let Some(&number) = self.missing.last() {
            let page = match self.state.load(&file_name(number), VERSION) {
                Err(StateError::Corrupt { .. }) => None,
                loaded => loaded?,
            };
            self.ledger.load(number, page.unwrap_or_default(), clock::now());
            self.missing.pop();
        }
        Ok(())
    }

    fn save(&mut self) {
        let Self { state, ledger, unsaved, .. } = self;
        unsaved.retain(|&page| state.store(&file_name(page), VERSION, ledger.page(page)).is_err());
    }

    fn publish(&self) {
        self.queue.publish(|snapshot| {
            snapshot.usage = Arc::new(Usage::of(&self.ledger, None));
            snapshot.reservations = self.ledger.len();
        });
    }
}

fn file_name(page: usize) -> String {
    format!("reservations-{page:x}")
}

const VERSION: u32 = 1;
/// Few, because each costs a flush to disk when a batch changes it.
const PAGES: usize = 16;
const SAVE_RETRY: Duration = Duration::from_secs(5);
