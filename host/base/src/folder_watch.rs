//! Hints that something in a folder may have changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

/// Calls back on any change in a folder. Events can be lost, and some filesystems send none, so its
/// owner polls as well and calls [`renew`](Self::renew) each time.
pub struct FolderWatch {
    folder: PathBuf,
    watcher: Option<RecommendedWatcher>,
    /// The device and inode being watched. A watch dies with its inode.
    watched: Option<(u64, u64)>,
}

impl FolderWatch {
    /// Does not touch the folder yet. Never fails: without a watch, polling still finds every change.
    pub fn new(folder: &Path, on_hint: impl Fn() + Send + 'static) -> Self {
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // The owner's own reads must not wake it.
            let only_read = match event.map(|event| event.kind) {
                Ok(EventKind::Access(access)) => access != AccessKind::Close(AccessMode::Write),
                _ => false,
            };
            if !only_read {
                on_hint();
            }
        });
        let watcher = watcher
            .inspect_err(|error| tracing::info!("cannot watch a folder, so it is polled: {error}"))
            .ok();
        Self { folder: folder.to_owned(), watcher, watched: None }
    }

    /// Watches again if the folder has appeared or been replaced.
    pub fn renew(&mut self) {
        let Some(watcher) = &mut self.watcher else { return };
        let present = self.folder.metadata().ok().map(|folder| (folder.dev(), folder.ino()));
        if present != self.watched {
            let _ = watcher.unwatch(&self.folder);
            self.watched = present
                .filter(|_| watcher.watch(&self.folder, RecursiveMode::NonRecursive).is_ok());
        }
    }
}
