//! A bounded wait for calls that can hang, as any call to a dead or frozen filesystem can.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;

use crate::text;

/// Runs each call on a thread of its own, since a call that hangs cannot be cancelled. While one is
/// overdue the others fail at once, so that neither threads nor waits pile up.
#[derive(Debug)]
pub struct TimeLimit {
    limit: Duration,
    /// Alive for as long as the latest call that timed out has not returned.
    overdue: Mutex<Weak<()>>,
}

impl TimeLimit {
    /// Long enough that a disk which is only busy still answers.
    pub const FOR_READS: Duration = Duration::from_secs(5);

    /// Starts no thread yet.
    pub fn new(limit: Duration) -> Self {
        Self { limit, overdue: Mutex::default() }
    }

    /// Fails with [`io::ErrorKind::TimedOut`]. The call may still take effect later.
    pub fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        if self.overdue.lock().strong_count() > 0 {
            return Err(self.timed_out());
        }
        let (reply, replied) = mpsc::channel();
        let running = Arc::new(());
        let still_running = Arc::downgrade(&running);
        let call = Arc::new(Mutex::new(Some(call)));
        let run = move || {
            let _running = &running;
            if let Some(call) = call.lock().take() {
                let _ = reply.send(call());
            }
        };
        if thread::Builder::new().name("weir-io".into()).spawn(run.clone()).is_err() {
            // With no thread to be had, a call without a limit is better than none.
            run();
        }
        drop(run);
        replied.recv_timeout(self.limit).map_err(|error| match error {
            RecvTimeoutError::Timeout => {
                *self.overdue.lock() = still_running;
                self.timed_out()
            }
            RecvTimeoutError::Disconnected => io::Error::other("the call panicked"),
        })
    }

    fn timed_out(&self) -> io::Error {
        let limit = text::duration(self.limit);
        let why = format!("no answer within {limit}; check for a hung or frozen mount");
        io::Error::new(io::ErrorKind::TimedOut, why)
    }
}

#[test]
fn calls_are_not_made_while_one_is_overdue_and_are_made_again_once_it_returns() {
    let limit = TimeLimit::new(Duration::from_millis(20));
    let (release, released) = mpsc::channel::<()>();
    let hung = limit.run(move || released.recv());
    assert_eq!(hung.unwrap_err().kind(), io::ErrorKind::TimedOut);

    let (called, was_called) = mpsc::channel();
    assert!(limit.run(move || called.send(())).is_err());
    assert!(was_called.recv().is_err());

    drop(release);
    while limit.run(|| ()).is_err() {
        thread::yield_now();
    }
}
