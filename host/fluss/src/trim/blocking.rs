//! Work that must stay off the threads that serve.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::trimmer::TrimError;

/// Allows one call at a time on each archive folder, so that a hung mount takes one thread and one
/// wait, and another folder can still be chosen.
#[derive(Default)]
pub(super) struct ArchiveCalls(Mutex<HashMap<PathBuf, Arc<Semaphore>>>);

impl ArchiveCalls {
    pub(super) async fn call<T: Send + 'static>(
        &self,
        folder: &Path,
        limit: Duration,
        work: impl FnOnce(&Path) -> Result<T, TrimError> + Send + 'static,
    ) -> Result<T, TrimError> {
        let hung = || TrimError::ArchiveHung(folder.to_owned());
        let permit = self.semaphore(folder).try_acquire_owned().map_err(|_| hung())?;
        let folder = folder.to_owned();
        let working = blocking(move || {
            let _permit = permit;
            work(&folder)
        });
        tokio::time::timeout(limit, working).await.map_err(|_| hung())?
    }

    fn semaphore(&self, folder: &Path) -> Arc<Semaphore> {
        let mut folders = self.0.lock();
        folders.retain(|_, semaphore| semaphore.available_permits() == 0);
        Arc::clone(folders.entry(folder.to_owned()).or_insert_with(|| Semaphore::new(1).into()))
    }
}

/// Runs work that parses megabytes or waits on a disk away from the threads that serve.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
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
        let calls = ArchiveCalls::default();
        let works = async |folder| calls.call(Path::new(folder), Duration::MAX, |_| Ok(())).await;
        let (thaw, frozen) = mpsc::channel::<()>();
        let hang = move |_: &Path| Ok(frozen.recv());
        let error = calls.call(Path::new("/a"), Duration::from_millis(1), hang).await.unwrap_err();
        assert_eq!(error.to_string(), "the archive folder `/a` does not answer: check its mount");
        assert!(matches!(works("/a").await, Err(TrimError::ArchiveHung(_))));
        works("/b").await.unwrap();

        drop(thaw);
        while works("/a").await.is_err() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
