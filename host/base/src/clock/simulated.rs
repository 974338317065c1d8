//! A virtual clock for tests. It stands still while any task can run, and then jumps to the next
//! deadline.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use tokio::runtime::Builder;
use tokio::time::Instant;

thread_local! {
    /// When the simulation that this thread belongs to began.
    static START: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The wall clock at the start of every simulation.
pub const WALL_START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Runs `scenario` on a runtime of its own, where Tokio's timers, [`now`](super::now) and
/// [`wall`](super::wall) are all virtual. Time waits for `spawn_blocking`, but not for any other
/// thread, and such a thread sees the real clock.
#[expect(clippy::expect_used, reason = "only tests call it")]
pub fn run<T>(scenario: impl Future<Output = T>) -> T {
    let start = Arc::new(OnceLock::new());
    let shared = Arc::clone(&start);
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .on_thread_start(move || START.set(shared.get().copied()))
        .build()
        .expect("a runtime without I/O needs nothing from the system");
    let output = runtime.block_on(async {
        START.set(Some(*start.get_or_init(Instant::now)));
        scenario.await
    });
    START.set(None);
    output
}

pub(crate) fn is_active() -> bool {
    START.get().is_some()
}

pub(super) fn wall() -> Option<Timestamp> {
    WALL_START.checked_add(START.get()?.elapsed()).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{clock, wait};

    #[test]
    fn both_clocks_jump_with_a_sleep_and_blocking_work_sees_them() {
        let day = Duration::from_secs(86_400);
        run(async {
            let began = clock::now();
            wait::sleep(day).await;
            let read = tokio::task::spawn_blocking(|| (clock::now(), clock::wall())).await.unwrap();
            assert_eq!(read, (began + day, WALL_START + day));
        });
        assert!(!is_active());
    }
}
