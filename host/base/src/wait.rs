//! Waiting that works on any executor, or on none.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;

/// Wakes the receivers only for a value that is new.
pub fn set_if_changed<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|present| {
        let has_changed = *present != value;
        *present = value;
        has_changed
    });
}

/// A sleep that can be awaited anywhere. While the process can start no thread, it blocks instead,
/// and ends early so as not to hold up the caller's executor.
pub async fn sleep(duration: Duration) {
    #[cfg(feature = "testing")]
    if crate::clock::simulated::is_active() {
        return tokio::time::sleep(duration).await;
    }
    let sleep = timer().map(|timer| {
        let _entered = timer.enter();
        tokio::time::sleep(duration)
    });
    match sleep {
        Some(sleep) => sleep.await,
        None => {
            thread::sleep(duration.min(Duration::from_millis(10)));
            tokio::task::yield_now().await;
        }
    }
}

/// One thread for the whole process. It is never shut down, since a sleep panics once its runtime
/// has gone.
fn timer() -> Option<Handle> {
    static TIMER: Mutex<Option<Handle>> = Mutex::new(None);
    let mut timer = TIMER.lock();
    if timer.is_none() {
        let (started, handle) = std::sync::mpsc::channel();
        let drive = move || {
            let runtime = Builder::new_current_thread().enable_time().build().ok()?;
            started.send(runtime.handle().clone()).ok()?;
            runtime.block_on(std::future::pending::<Option<()>>())
        };
        thread::Builder::new().name("weir-timer".into()).spawn(drive).ok()?;
        *timer = handle.recv().ok();
    }
    timer.clone()
}

/// Blocks until the future is ready. Tokio's own ways to block panic on a thread of a runtime,
/// where a caller may well be.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let sleeper = Arc::new(Sleeper { thread: thread::current(), woken: AtomicBool::new(false) });
    let waker = Waker::from(Arc::clone(&sleeper));
    let mut future = pin!(tokio::task::unconstrained(future));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !sleeper.woken.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

struct Sleeper {
    thread: Thread,
    /// An unpark alone is lost if the future itself parks, as a channel's `recv` does.
    woken: AtomicBool,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wake_is_not_lost_when_the_future_parks_its_thread() {
        let (done, finished) = std::sync::mpsc::channel();
        let mut is_woken = false;
        let parking = std::future::poll_fn(move |context| {
            if std::mem::replace(&mut is_woken, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            thread::park_timeout(Duration::ZERO);
            Poll::Pending
        });
        thread::spawn(move || {
            block_on(parking);
            done.send(())
        });
        assert_eq!(finished.recv_timeout(Duration::from_secs(60)), Ok(()));
    }
}
