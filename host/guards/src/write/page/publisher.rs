//! The thread that keeps the page current. A write to a file can hang, and the sampler must not.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weir_base::worker::{Signal, Woken, Worker};
use weir_base::{clock, text};

use super::{Page, PageError, SlotVerdicts};

/// Readers rely on this interval.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Publishes verdicts and a heartbeat until dropped. A page that cannot be written is a fault to
/// report, and is tried again at every heartbeat.
pub(crate) struct Publisher {
    shared: Arc<PublisherState>,
    _worker: Worker,
}

#[derive(Default)]
struct PublisherState {
    signal: Arc<Signal>,
    /// Empty until the first are posted, so that an earlier host's verdicts stay until then.
    latest: Mutex<SlotVerdicts>,
    fault: Mutex<Option<String>>,
    page_id: Mutex<Option<u64>>,
}

impl Publisher {
    /// `extra_slots` gives the slots that are not classes, at each heartbeat and whenever `signal`
    /// is notified. `on_reader` is called at each heartbeat at which a reader is checking writes.
    /// There is no heartbeat unless `is_sampling`.
    pub(crate) fn start(
        path: PathBuf,
        signal: Arc<Signal>,
        extra_slots: impl Fn() -> SlotVerdicts + Send + 'static,
        on_reader: impl Fn() + Send + 'static,
        is_sampling: impl Fn() -> bool + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(PublisherState { signal, ..PublisherState::default() });
        let for_worker = Arc::clone(&shared);
        let work = move |_: &Signal| for_worker.run(&path, &extra_slots, &on_reader, &is_sampling);
        Ok(Self { _worker: Worker::spawn("weir-page", Arc::clone(&shared.signal), work)?, shared })
    }

    /// What the sampler calls with every class's verdict. It never waits for the file.
    pub(crate) fn sender(&self) -> impl Fn(SlotVerdicts) + Send + use<> {
        let shared = Arc::clone(&self.shared);
        move |verdicts| {
            let mut latest = shared.latest.lock();
            if *latest != verdicts {
                *latest = verdicts;
                shared.signal.notify();
            }
        }
    }

    pub(crate) fn fault(&self) -> Option<String> {
        self.shared.fault.lock().clone()
    }

    /// None while there is no page.
    pub(crate) fn page_id(&self) -> Option<u64> {
        *self.shared.page_id.lock()
    }
}

impl PublisherState {
    fn run(
        &self,
        path: &Path,
        extra_slots: impl Fn() -> SlotVerdicts,
        on_reader: impl Fn(),
        is_sampling: impl Fn() -> bool,
    ) {
        let mut page = None;
        while self.signal.wait(HEARTBEAT) != Woken::Stopping {
            let mut verdicts = self.latest.lock().clone();
            if !verdicts.is_empty() {
                verdicts.extend(extra_slots());
                self.report(path, refresh(&mut page, path, &verdicts, is_sampling()).err());
                *self.page_id.lock() = page.as_ref().map(Page::id);
            }
            if page.as_ref().is_some_and(Page::has_reader) {
                on_reader();
            }
        }
    }

    fn report(&self, path: &Path, error: Option<PageError>) {
        let fault = error.map(|error| {
            let path = text::path(path);
            format!("cannot publish write verdicts in `{path}`: {error}")
        });
        let before = std::mem::replace(&mut *self.fault.lock(), fault.clone());
        match fault {
            _ if fault == before => {}
            Some(fault) => tracing::warn!("{fault}"),
            None => tracing::info!("write verdicts are published again"),
        }
    }
}

/// The heartbeat comes last, so it stops while the page does not hold the present verdicts.
fn refresh(
    page: &mut Option<Page>,
    path: &Path,
    verdicts: &SlotVerdicts,
    is_sampling: bool,
) -> Result<(), PageError> {
    match page {
        Some(page) if page.is_in_place() => {
            let was_damaged = page.repair()?;
            page.post(verdicts)?;
            if is_sampling {
                page.write_heartbeat(clock::unix_ms())?;
            }
            if was_damaged {
                let path = text::path(path);
                tracing::warn!("another program changed `{path}`, so Weir has written it again");
            }
        }
        _ => {
            // If the same file comes back to the path, our own lock would block opening it.
            *page = None;
            *page = Some(Page::open(path, verdicts, clock::unix_ms())?);
        }
    }
    Ok(())
}
