//! Work that must stay off the threads that serve.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use weir_storage::Location;

/// Allows one call at a time on each folder, so that a hung mount or store takes one thread and one
/// wait, and another folder can still be chosen.
#[derive(Default)]
pub(super) struct StorageCalls(Mutex<HashMap<Location, Arc<Semaphore>>>);

/// A folder that has not answered in time.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` does not answer: check its {storage}", storage = .0.store().map_or("mount", |_| "store"))]
pub struct HungError(Location);

impl StorageCalls {
    pub(super) async fn call<T: Send + 'static>(
        &self,
        folder: &Location,
        limit: Duration,
        work: impl FnOnce(&Location) -> T + Send + 'static,
    ) -> Result<T, HungError> {
        let hung = || HungError(folder.clone());
        let permit = self.semaphore(folder).try_acquire_owned().map_err(|_| hung())?;
        let folder = folder.clone();
        let working = blocking(move || {
            let _permit = permit;
            work(&folder)
        });
        tokio::time::timeout(limit, working).await.map_err(|_| hung())
    }

    fn semaphore(&self, folder: &Location) -> Arc<Semaphore> {
        let mut folders = self.0.lock();
        folders.retain(|_, semaphore| semaphore.available_permits() == 0);
        Arc::clone(folders.entry(folder.clone()).or_insert_with(|| Semaphore::new(1).into()))
    }
}

/// Runs work that parses megabytes or waits on a disk away from the threads that serve.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_folder_that_hangs_is_waited_for_once_and_holds_up_no_other() {
        let calls = StorageCalls::default();
        let at = |folder: &str| folder.parse::<Location>().unwrap();
        let works = async |folder| calls.call(&at(folder), Duration::MAX, |_| ()).await;
        let (thaw, frozen) = mpsc::channel::<()>();
        let hang = move |_: &Location| frozen.recv();
        let error = calls.call(&at("/a"), Duration::from_millis(1), hang).await.unwrap_err();
        assert_eq!(error.to_string(), "`/a` does not answer: check its mount");
        assert!(works("/a").await.is_err());
        works("/b").await.unwrap();

        drop(thaw);
        while works("/a").await.is_err() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
