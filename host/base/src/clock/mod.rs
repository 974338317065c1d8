//! The only place that reads a clock. Logic takes the time as an argument.

#![expect(clippy::disallowed_methods, reason = "this is the one place")]

#[cfg(feature = "testing")]
pub mod simulated;

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// The monotonic clock, for every wait and age.
pub fn now() -> Instant {
    #[cfg(feature = "testing")]
    if simulated::is_active() {
        return tokio::time::Instant::now().into_std();
    }
    Instant::now()
}

/// Nanoseconds on the monotonic clock as of the kernel's last tick, a few milliseconds ago. Unlike
/// [`now`], it does not stall the processor until earlier loads have arrived.
pub fn coarse_nanos() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse);
    time.tv_sec.unsigned_abs() * 1_000_000_000 + time.tv_nsec as u64
}

/// The processor time that this thread has used, its page faults included. It costs a system call.
pub fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}

/// The processor time that the whole process has used, without its children.
pub fn process_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::try_from(time).unwrap_or_default()
}

/// [`wall`] as of the kernel's last tick. It costs less.
pub fn coarse_wall() -> Timestamp {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    Timestamp::new(time.tv_sec, time.tv_nsec as i32).unwrap_or_default()
}

/// The wall clock, for what people read and what outlives the process. It can jump.
pub fn wall() -> Timestamp {
    #[cfg(feature = "testing")]
    if let Some(wall) = simulated::wall() {
        return wall;
    }
    Timestamp::now()
}

/// The wall clock in milliseconds since 1970, as the WIT uses it.
pub fn unix_ms() -> u64 {
    u64::try_from(wall().as_millisecond()).unwrap_or(0)
}

/// Whole milliseconds, saturating.
pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
