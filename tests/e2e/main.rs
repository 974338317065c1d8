//! End-to-end tests of the weir binary.

#![expect(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking, and so do its helpers"
)]

mod authoring;
mod backoff;
mod cluster;
mod commit;
mod demo;
mod deploy;
mod facts;
mod fleet;
mod flink;
mod fluss;
mod http;
mod isolation;
mod java;
mod kafka;
mod manual;
mod noisy;
mod page;
mod proxy;
mod released;
mod resources;
mod retention;
mod run;
mod settings;
mod soak;
mod swap;
mod write;

use weir_test_guests as guests;
use weir_test_support as support;
