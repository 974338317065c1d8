//! Starts a Tokio runtime that goes on working when the process can start no more threads.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// Tokio starts a thread for blocking work only when it is needed, and panics if it can start none
/// and has none. So the first is started here, and kept.
pub fn start(name: &str, workers: usize) -> io::Result<Runtime> {
    std::panic::catch_unwind(|| build(name, workers))
        .unwrap_or_else(|_| Err(io::ErrorKind::WouldBlock.into()))
}

fn build(name: &str, workers: usize) -> io::Result<Runtime> {
    let runtime = Builder::new_multi_thread()
        .thread_name(name)
        .worker_threads(workers)
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
        .enable_all()
        .build()?;
    let (started, has_started) = mpsc::channel();
    runtime.spawn_blocking(move || started.send(()));
    if has_started.recv_timeout(Duration::from_secs(30)).is_err() {
        runtime.shutdown_background();
        return Err(io::ErrorKind::WouldBlock.into());
    }
    Ok(runtime)
}

const MAX_BLOCKING_THREADS: usize = 16;
