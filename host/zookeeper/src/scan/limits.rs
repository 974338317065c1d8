//! How large a znode's data may be: it must be written through one limit and read through another.

use serde::{Deserialize, Serialize};
use weir_base::settings::Settings;

use crate::keys::{max_reply, max_request};
use crate::size;

/// The two values of `jute.maxbuffer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The largest request that the servers accept.
    pub max_request: u64,
    /// The largest reply that the readers accept.
    pub max_reply: u64,
}

/// Names one of the two values of `jute.maxbuffer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// What a server accepts.
    Request,
    /// What a reader accepts.
    Reply,
}

impl Limits {
    /// The limits that the settings give, or else the defaults.
    pub fn new(settings: &Settings) -> Self {
        Self { max_request: max_request(settings), max_reply: max_reply(settings) }
    }

    /// The most data that can be both written to this path, chroot included, and read back.
    pub fn budget(self, full_path: &str) -> u64 {
        let writable = self.max_request.saturating_sub(size::set_data(full_path, 0));
        writable.min(self.max_reply.saturating_sub(size::get_data_reply(0)))
    }

    /// The limit that this much data comes nearest, with the packet's size and its share of it.
    pub(super) fn of_data(self, full_path: &str, bytes: u64) -> (Limit, u64, f64) {
        let against = |limit, packet: u64, max: u64| (limit, packet, packet as f64 / max as f64);
        let write = against(Limit::Request, size::set_data(full_path, bytes), self.max_request);
        let read = against(Limit::Reply, size::get_data_reply(bytes), self.max_reply);
        if write.2 > read.2 { write } else { read }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_is_the_lesser_of_what_can_be_written_and_read() {
        let path = "/fluss-cluster-01/tabletservers/tables/42/laketable";
        let default = Limits { max_request: size::DEFAULT_LIMIT, max_reply: size::DEFAULT_LIMIT };
        let large_readers = Limits { max_reply: 100 << 20, ..default };
        assert_eq!((default.budget(path), large_readers.budget(path)), (1_048_487, 1_048_504));
        assert_eq!(default.of_data(path, 1_048_487), (Limit::Reply, 1_048_575, 1.0));
        assert_eq!(large_readers.of_data(path, 1_048_504), (Limit::Request, 1_048_575, 1.0));
    }
}
