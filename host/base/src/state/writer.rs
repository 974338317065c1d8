//! The one thread that writes state, so that a disk that hangs holds up nothing else.
//!
//! A write is *waiting*, then *running*, and then done or *failed*. A failed one waits again after
//! a pause. A new write replaces a waiting or failed one of the same name, so the queue is no
//! longer than the list of names, and the latest value is the one that ends up on disk.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Folder, StateError};
use crate::clock;
use crate::worker::{Signal, Woken, Worker};

type WriteFn = Box<dyn FnMut(&Folder) -> Result<(), StateError> + Send>;
/// The result of the latest try, once there has been one.
type Outcome = Arc<Mutex<Option<Result<(), Arc<StateError>>>>>;

pub(super) struct Writer {
    shared: Arc<WriterState>,
    worker: Mutex<Option<Worker>>,
}

struct WriterState {
    path: PathBuf,
    queue: Mutex<WriteQueue>,
    finished_one: Condvar,
}

#[derive(Default)]
struct WriteQueue {
    waiting: VecDeque<QueuedWrite>,
    failed: Vec<QueuedWrite>,
    running_since: Option<Instant>,
}

struct QueuedWrite {
    name: String,
    write: WriteFn,
    outcome: Outcome,
}

/// A write that has been queued. It goes on if this is dropped. The default is one that is done.
#[derive(Clone, Default)]
pub struct PendingWrite(Option<(Arc<WriterState>, Outcome)>);

impl Writer {
    pub(super) fn start(folder: &Arc<Folder>) -> io::Result<Self> {
        let path = folder.path().to_owned();
        let shared =
            Arc::new(WriterState { path, queue: Mutex::default(), finished_one: Condvar::new() });
        let (state, folder) = (Arc::clone(&shared), Arc::clone(folder));
        let work = move |signal: &Signal| state.run(&folder, signal);
        let worker = Worker::spawn("weir-state", Arc::default(), work)?;
        Ok(Self { shared, worker: Mutex::new(Some(worker)) })
    }

    pub(super) fn submit(&self, name: &str, write: WriteFn) -> PendingWrite {
        let mut queue = self.shared.queue.lock();
        queue.failed.retain(|failed| failed.name != name);
        let outcome = match queue.waiting.iter_mut().find(|waiting| waiting.name == name) {
            Some(waiting) => {
                waiting.write = write;
                *waiting.outcome.lock() = None;
                Arc::clone(&waiting.outcome)
            }
            None => {
                let (name, outcome) = (name.to_owned(), Outcome::default());
                queue.waiting.push_back(QueuedWrite { name, write, outcome: Arc::clone(&outcome) });
                outcome
            }
        };
        drop(queue);
        self.worker.lock().iter().for_each(Worker::notify);
        PendingWrite(Some((Arc::clone(&self.shared), outcome)))
    }

    /// The error, while a write is taking too long.
    pub(super) fn stall(&self, now: Instant) -> Option<StateError> {
        let since = self.shared.queue.lock().running_since?;
        (now >= since + STALLED_AFTER).then(|| StateError::Stalled(self.shared.path.clone()))
    }

    /// Gives each write one more try, unless the disk is known to hang.
    pub(super) fn stop(&self) {
        let worker = self.worker.lock().take();
        if self.stall(clock::now()).is_some() {
            drop(worker.map(Worker::detached));
        }
    }
}

impl WriterState {
    fn run(&self, folder: &Folder, signal: &Signal) {
        let mut retry_at: Option<Instant> = None;
        loop {
            let until_retry = retry_at.map(|at| at.saturating_duration_since(clock::now()));
            let woken = signal.wait(until_retry.unwrap_or(Duration::MAX));
            if retry_at.take_if(|at| woken == Woken::Stopping || clock::now() >= *at).is_some() {
                let WriteQueue { waiting, failed, .. } = &mut *self.queue.lock();
                waiting.extend(failed.drain(..));
            }
            while let Some(next) = self.start_next() {
                self.write(folder, next);
            }
            if woken == Woken::Stopping {
                return;
            }
            if !self.queue.lock().failed.is_empty() {
                retry_at.get_or_insert(clock::now() + RETRY);
            }
        }
    }

    fn start_next(&self) -> Option<QueuedWrite> {
        let mut queue = self.queue.lock();
        let next = queue.waiting.pop_front();
        queue.running_since = next.as_ref().map(|_| clock::now());
        next
    }

    fn write(&self, folder: &Folder, mut next: QueuedWrite) {
        let result = folder.prepare().and_then(|()| folder.track(&next.name, (next.write)(folder)));
        let has_failed = result.is_err();
        let mut queue = self.queue.lock();
        queue.running_since = None;
        *next.outcome.lock() = Some(result.map_err(Arc::new));
        if has_failed && queue.waiting.iter().all(|waiting| waiting.name != next.name) {
            queue.failed.push(next);
        }
        self.finished_one.notify_all();
    }
}

impl PendingWrite {
    /// Whether it is on the disk.
    pub fn is_stored(&self) -> bool {
        self.0.as_ref().is_none_or(|(_, outcome)| matches!(*outcome.lock(), Some(Ok(()))))
    }

    /// Waits for the first try: a few seconds at most, and not at all once the disk is known to
    /// hang.
    pub fn wait(&self) -> Result<(), Arc<StateError>> {
        let Some((writer, outcome)) = &self.0 else { return Ok(()) };
        let latest = clock::now() + LONGEST_WAIT;
        let mut queue = writer.queue.lock();
        loop {
            if let Some(result) = outcome.lock().clone() {
                return result;
            }
            let now = clock::now();
            let deadline = latest.min(queue.running_since.unwrap_or(now) + STALLED_AFTER);
            if now >= deadline {
                return Err(Arc::new(StateError::Stalled(writer.path.clone())));
            }
            writer.finished_one.wait_for(&mut queue, deadline - now);
        }
    }
}

/// One write that takes this long means that the disk hangs.
const STALLED_AFTER: Duration = Duration::from_secs(2);
/// For a write behind many others, on a disk that is only slow.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(2);
