//! What a `write` policy can see and ask for besides its ruling. `wit/write-control.wit` has the
//! details. In a unit test, which has no host, there are no writers and a request does nothing.

use crate::glue::wit::write_control as host;
pub use host::Writer;

const HAS_HOST: bool = cfg!(target_arch = "wasm32");

/// The tables or topics of the input's class that write most, the highest demand first.
pub fn heaviest_writers() -> Vec<Writer> {
    if HAS_HOST { host::heaviest_writers() } else { Vec::new() }
}

/// Paces one of the heaviest writers until the next sample.
pub fn throttle_writer(name: &str, bytes_per_second: u64) {
    if HAS_HOST {
        host::throttle_writer(name, bytes_per_second);
    }
}

/// Refuses the writes of one of the heaviest writers until the next sample.
pub fn reject_writer(name: &str) {
    if HAS_HOST {
        host::reject_writer(name);
    }
}

/// Asks for the next sample within so many milliseconds, also if the policy defers.
pub fn sample_within(ms: u64) {
    if HAS_HOST {
        host::sample_within(ms);
    }
}

/// States the usage at which writes are refused on the input's volume at this position, and that
/// at which they are let in again.
pub fn state_limit(volume: usize, limit: f64, recover: f64) {
    if HAS_HOST {
        host::state_limit(volume as u32, limit, recover);
    }
}
