//! Restarts a thread or a task that panics, and reports those that do not run.
//!
//! A panic is logged, the work starts again after a pause, and an alert stays for ten minutes.
//! Work that panics three times in a minute counts as down until it has run for a minute. The
//! record belongs to the process, as its threads do, so every host in it reports them all.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;

use crate::alerts::PANIC;
use crate::status_builder::StatusBuilder;
use crate::{clock, text};

static PANICS: Mutex<BTreeMap<&str, Panics>> = Mutex::new(BTreeMap::new());

/// The panics of one thread or task.
struct Panics {
    latest: Instant,
    cause: String,
    /// How many came with less than [`STABLE_AFTER`] between them.
    in_a_row: u32,
}

/// Starts a thread that calls `work` until it returns without a panic.
pub fn spawn(name: &'static str, mut work: impl FnMut() + Send + 'static) -> io::Result<()> {
    let supervised = move || {
        while let Err(pause) = run_once(name, &mut work) {
            thread::sleep(pause);
        }
    };
    thread::Builder::new().name(name.to_owned()).spawn(supervised).map(drop)
}

/// The same for a task, as `while needs_restart(name, work()).await {}`. After a panic it pauses,
/// and returns true.
pub async fn needs_restart(name: &'static str, work: impl Future<Output = ()>) -> bool {
    let Err(pause) = await_once(name, work).await else { return false };
    tokio::time::sleep(pause).await;
    true
}

/// Records a panic, and returns how long to pause before the next try.
pub(crate) fn run_once<T>(name: &'static str, work: impl FnOnce() -> T) -> Result<T, Duration> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| record(name, &*panic, clock::now()))
}

async fn await_once(name: &'static str, work: impl Future<Output = ()>) -> Result<(), Duration> {
    let mut work = pin!(work);
    std::future::poll_fn(|context| match run_once(name, || work.as_mut().poll(context)) {
        Ok(poll) => poll.map(Ok),
        Err(pause) => Poll::Ready(Err(pause)),
    })
    .await
}

fn record(name: &'static str, panic: &(dyn Any + Send), now: Instant) -> Duration {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    let cause = owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    let cause = text::printable(cause, 300);
    tracing::error!("`{name}` panicked, and is restarted: {cause}");

    let mut all = PANICS.lock();
    let earlier = all.get(name).filter(|panics| panics.age(now) < STABLE_AFTER);
    let in_a_row = earlier.map_or(1, |panics| panics.in_a_row.saturating_add(1));
    all.insert(name, Panics { latest: now, cause, in_a_row });
    PAUSE.saturating_mul(in_a_row).min(LONGEST_PAUSE)
}

/// Adds an alert for each recent panic, and a failure for each thread or task that is down.
pub fn report(builder: &mut StatusBuilder, now: Instant) {
    for (name, panics) in &*PANICS.lock() {
        let Panics { cause, in_a_row, .. } = panics;
        if *in_a_row >= DOWN_AFTER_PANICS && panics.age(now) < STABLE_AFTER {
            builder.fail(format!(
                "`{name}` keeps panicking ({cause}), so its work is not done: restart Weir, and \
                 report this as a bug"
            ));
        } else if panics.age(now) < REPORTED_FOR {
            let message =
                format!("`{name}` panicked ({cause}) and was restarted: report this as a bug");
            builder.raise(PANIC, [message]);
        }
    }
}

impl Panics {
    fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.latest)
    }
}

const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const DOWN_AFTER_PANICS: u32 = 3;
const STABLE_AFTER: Duration = Duration::from_secs(60);
const REPORTED_FOR: Duration = Duration::from_secs(600);

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use super::*;
    use crate::worker::Worker;

    /// How many alerts, and how many failures, name it after so many seconds.
    fn reported(name: &str, seconds: u64) -> (usize, usize) {
        let mut builder = StatusBuilder::default();
        report(&mut builder, clock::now() + Duration::from_secs(seconds));
        let alerts = builder.alerts.iter().filter(|alert| alert.message.contains(name));
        (alerts.count(), builder.failures.iter().filter(|why| why.contains(name)).count())
    }

    /// Work that panics so many times, and then says that it ran.
    fn panicking(mut times: u32, ran: mpsc::Sender<()>) -> impl FnMut() + Send {
        move || {
            if times > 0 {
                times -= 1;
                panic!("a bug");
            }
            ran.send(()).unwrap();
        }
    }

    #[test]
    fn a_thread_that_panics_once_is_restarted_and_reported_for_a_while() {
        let (ran, has_run) = mpsc::channel();
        spawn("test-once", panicking(1, ran)).unwrap();
        has_run.recv().unwrap();
        assert_eq!([0, 601].map(|later| reported("test-once", later)), [(1, 0), (0, 0)]);
    }

    #[test]
    fn a_worker_that_keeps_panicking_is_down_until_it_has_run_for_a_minute() {
        let (ran, has_run) = mpsc::channel();
        let mut work = panicking(3, ran);
        let _worker = Worker::spawn("test-often", Arc::default(), move |_| work()).unwrap();
        has_run.recv().unwrap();
        assert_eq!([0, 61].map(|later| reported("test-often", later)), [(1, 1), (1, 0)]);
    }

    #[tokio::test]
    async fn a_task_that_panics_is_restarted() {
        let (ran, has_run) = mpsc::channel();
        let mut work = panicking(1, ran);
        while needs_restart("test-task", async { work() }).await {}
        assert_eq!((has_run.try_recv(), reported("test-task", 0)), (Ok(()), (1, 0)));
    }
}
