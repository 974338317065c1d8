//! One value for each of a few threads, so that deciding on two cores shares no cache line.

use std::cell::Cell;
use std::sync::LazyLock;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};

pub(super) struct Shards<T> {
    first: CachePadded<Mutex<T>>,
    others: Box<[CachePadded<Mutex<T>>]>,
}

impl<T: Default> Default for Shards<T> {
    fn default() -> Self {
        static COUNT: LazyLock<usize> = LazyLock::new(|| {
            std::thread::available_parallelism().map_or(4, |cores| (2 * cores.get()).min(32))
        });
        Self {
            first: CachePadded::default(),
            others: (1..*COUNT).map(|_| CachePadded::default()).collect(),
        }
    }
}

thread_local! {
    /// The shard that this thread tries first. It moves on when it meets another thread there.
    static HOME: Cell<usize> = const { Cell::new(0) };
}

impl<T> Shards<T> {
    /// Waits only when every shard is in use. Threads that never overlap all use the first, so a
    /// quiet host keeps one instance of each policy.
    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        let home = HOME.get();
        self.at(home).try_lock().unwrap_or_else(|| self.move_on(home))
    }

    #[cold]
    fn move_on(&self, home: usize) -> MutexGuard<'_, T> {
        let count = self.others.len() + 1;
        for index in (1..count).map(|step| (home + step) % count) {
            if let Some(guard) = self.at(index).try_lock() {
                HOME.set(index);
                return guard;
            }
        }
        self.at(home).lock()
    }

    #[inline]
    fn at(&self, index: usize) -> &Mutex<T> {
        self.others.get(index.wrapping_sub(1)).unwrap_or(&self.first)
    }

    pub(super) fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        std::iter::once(&self.first).chain(&self.others).map(|shard| shard.lock())
    }
}
