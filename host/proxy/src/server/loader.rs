//! Loads something with a call that can hang, such as a DNS lookup or the read of a file.
//!
//! Such a call cannot be cancelled. So only one runs at a time, and callers share its result: a
//! hang costs one thread, however many clients retry.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

pub(super) struct Loader<T> {
    load: Arc<dyn Fn() -> Result<T, String> + Send + Sync>,
    idle: Arc<Semaphore>,
    state: watch::Sender<State<T>>,
}

struct State<T> {
    latest: Result<T, String>,
    last_good: Option<T>,
}

impl<T: Clone + Send + Sync + 'static> Loader<T> {
    pub(super) fn new(load: impl Fn() -> Result<T, String> + Send + Sync + 'static) -> Self {
        let state = watch::Sender::new(State { latest: Err(String::new()), last_good: None });
        Self { load: Arc::new(load), idle: Arc::new(Semaphore::new(1)), state }
    }

    /// Starts a call unless one is running, and waits for it. The caller sets the time limit.
    pub(super) async fn load(&self) -> Result<T, String> {
        let mut state = self.state.subscribe();
        if let Ok(running) = Arc::clone(&self.idle).try_acquire_owned() {
            let (load, state) = (Arc::clone(&self.load), self.state.clone());
            tokio::task::spawn_blocking(move || {
                let latest = load();
                // First, so that whoever misses this result starts a call of their own.
                drop(running);
                state.send_modify(|state| {
                    state.last_good = latest.clone().ok().or(state.last_good.take());
                    state.latest = latest;
                });
            });
        }
        state.changed().await.map_err(|error| error.to_string())?;
        state.borrow().latest.clone()
    }

    pub(super) fn last_good(&self) -> Option<T> {
        self.state.borrow().last_good.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use parking_lot::Mutex;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn callers_share_a_call_that_hangs_and_a_failure_keeps_the_last_good_value() {
        let (answer, answers) = mpsc::channel();
        let answers = Mutex::new(answers);
        let loader = Loader::new(move || answers.try_lock().unwrap().recv().unwrap());
        for _ in 0..20 {
            assert!(timeout(Duration::from_millis(1), loader.load()).await.is_err());
        }
        let (loaded, ()) =
            tokio::join!(biased; loader.load(), async { answer.send(Ok(7)).unwrap() });
        assert_eq!(loaded, Ok(7));

        answer.send(Err("gone".to_owned())).unwrap();
        assert_eq!((loader.load().await, loader.last_good()), (Err("gone".to_owned()), Some(7)));
    }
}
