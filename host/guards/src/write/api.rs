//! Refuses or paces client writes before a disk is full.
//!
//! The policy runs once for each disk sample and class, and its verdict is published. A server's
//! check is one atomic load and never enters WebAssembly.
//!
//! ```
//! use weir::Host;
//! use weir::write::Verdict;
//!
//! let host = Host::builder().data_dir(".").build()?;
//! let clients = host.write_gate("client")?;
//! if let Some(rejection) = clients.rejection() {
//!     eprintln!("{}: {rejection}", rejection.error().name());
//! }
//! assert_eq!(host.write_gate("replication")?.check(), Verdict::Allow);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use super::manual::{ManualChange, ManualError, ManualKind, ManualOverride};
pub use super::{Paced, UnknownClassError, Verdict, WriteGate};
