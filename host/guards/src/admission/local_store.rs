//! The ledger of a standalone host, kept in its state folder.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use weir_base::clock;
use weir_base::state::{PendingWrite, StateDir, StateError};
use weir_base::worker::{Signal, Woken, Worker};

use super::batch::{Usage, WriteLimit};
use super::ledger::Ledger;
use super::{LocalResources, RequestQueue, batch};

/// The thread that owns the ledger.
pub struct LocalStore(Worker);

struct LedgerWorker {
    queue: RequestQueue,
    local_resources: Arc<LocalResources>,
    state: StateDir,
    ledger: Ledger,
    /// The pages that cannot be read, or are of a later version. Without them the count is unknown.
    missing: Vec<usize>,
}

impl LocalStore {
    pub(crate) fn load(
        queue: RequestQueue,
        local_resources: Arc<LocalResources>,
        state: StateDir,
    ) -> io::Result<Self> {
        let mut store = LedgerWorker {
            queue,
            local_resources,
            state,
            ledger: Ledger::new(PAGES),
            missing: (0..PAGES).collect(),
        };
        // What fails now is tried again at each request.
        let _ = store.load();
        store.publish();
        Worker::spawn("weir-ledger", Arc::default(), move |signal| store.run(signal)).map(Self)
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

    /// Wakes the ledger's thread for a waiting request.
    pub(super) fn notify(&self) {
        self.0.notify();
    }
}

impl LedgerWorker {
    fn run(&mut self, signal: &Signal) {
        // A panic may have left a batch half decided. Its requests are still pending.
        self.ledger.roll_back();
        while signal.wait(Duration::MAX) != Woken::Stopping {
            while self.queue.take_waiting() {
                self.serve();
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
        let outcomes = batch::decide(&mut self.ledger, &facts, self.queue.batch());
        let store = |page| self.state.store(&file_name(page), VERSION, self.ledger.page(page));
        let writes: Vec<_> = self.ledger.changed().map(store).collect();
        // A full or frozen disk must not stop creates, so the ledger in memory is the one that counts.
        let _ = writes.iter().try_for_each(PendingWrite::wait);
        self.ledger.commit();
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
