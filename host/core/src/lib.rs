//! Weir keeps data servers off their hard limits. The host senses and enforces, and sandboxed
//! WebAssembly policies decide. An operator changes a decision by replacing a file.
//!
//! Build a [`Host`], and take from it the guards that your server needs:
//!
//! | Module | Question |
//! |---|---|
//! | [`mod@write`] | May a write go on, given the state of the disks? |
//! | [`admission`] | May a table be created, or may a server lead? |
//! | [`backoff`] | How long should a refused writer wait? |
//! | [`metadata`] | Is this commit small enough? |
//! | [`retention`] | Which snapshots may go? |
//!
//! ```
//! use weir::Host;
//!
//! let host = Host::builder().data_dir(".").build()?;
//! let gate = host.write_gate("client")?;
//!
//! // Before each write:
//! match gate.rejection() {
//!     Some(rejection) => println!("error {}: {rejection}", rejection.error().code()),
//!     None => println!("append the records"),
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # In your process
//!
//! - The host runs on threads of its own. Its async methods work under any executor. Each but
//!   `opening`, which is made for a `select`, has a `_blocking` twin for a plain thread.
//! - It logs through [`tracing`](https://docs.rs/tracing).
//! - Every decision but `write` runs its policy on the calling thread, which needs 256 KiB of stack
//!   to spare.
//! - The sandbox installs handlers for `SIGSEGV`, `SIGILL` and `SIGFPE`, and passes on the signals
//!   that are not a guest's. Beside a JVM, run the `weir` binary instead.
//!
//! # Features
//!
//! `zookeeper` adds clusters, the ZooKeeper proxy and the retention keeper. It is off by default.

mod clock;
mod decision;
mod format;
mod guard;
mod headroom;
mod host;
#[doc(hidden)]
pub mod internals;
mod log_rate;
mod outlook;
mod policy;
mod rejection;
mod sandbox;
mod sense;
mod service;
mod settings;
mod state;
mod text;
mod wait;
mod worker;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use guard::{admission, backoff, metadata, retention, write};
pub use host::{Host, HostBuilder, StartError};
pub use rejection::{ErrorCode, Rejection};

#[cfg(test)]
extern crate self as weir;
#[cfg(test)]
#[path = "../../../tests/guests/mod.rs"]
mod guests;
