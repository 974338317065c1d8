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
//! The host also gives its [status](Host::status) and [metrics](status::Status::metrics), and lets
//! you [override settings](Host::override_settings), [feed in facts](Host::set_facts), and
//! [promote](Host::promote) or [roll back](Host::roll_back) a policy. It [records](Host::changes)
//! each such change.
//!
//! # In your process
//!
//! - The host runs on threads of its own. Its async methods work under any executor. Each but
//!   `opening`, which is made for a `select`, has a `_blocking` version for a plain thread.
//! - It logs through [`tracing`](https://docs.rs/tracing), also on the threads that guard. Give it a
//!   subscriber that never blocks.
//! - Policy files are compiled in your process, with no limit on memory or time, and
//!   [`build`](HostBuilder::build) waits for them. A valid file of 1 MiB can take 1 GiB, and the
//!   allocator may keep it. Call [`policy::isolate_compiler`] unless you trust every file.
//! - Every decision but `write` runs its policy on the calling thread, which needs 256 KiB of stack
//!   to spare. A policy file may use 1 MiB, and gets a stack of its own where less is left.
//! - The sandbox installs handlers for `SIGSEGV`, `SIGILL` and `SIGFPE`, and passes on the signals
//!   that are not a guest's. Beside a JVM, run the `weir` binary instead.
//!
//! # Features
//!
//! All are off by default.
//!
//! - `zookeeper` adds clusters, the ZooKeeper proxy and the retention keeper.
//! - `object-store` lets settings name folders in S3, Google Cloud Storage and Azure, and
//!   a fleet's store on a web server.
//! - `schema` derives `schemars::JsonSchema` for status and the other types of the HTTP API.

pub mod audit;
mod builder;
mod context;
#[cfg(feature = "zookeeper")]
mod ensemble;
mod fleet;
mod host;
pub mod settings;
pub mod status;

pub use weir_guards::admission::api as admission;
pub use weir_guards::backoff::api as backoff;
pub use weir_guards::metadata::api as metadata;
pub use weir_guards::retention::api as retention;
pub use weir_guards::write::api as write;
pub use weir_guards::{ErrorCode, Rejection};

pub use self::builder::HostBuilder;
pub use self::context::StartError;
pub use self::host::Host;

/// What the agents in servers report, and what they are told.
pub mod agents {
    pub use weir_guards::admission::resources::ServerProcess;
    pub use weir_guards::agents::{
        AgentReport, AgentSettings, ClassPatterns, HookReport, PageReport, WriteCounts,
    };
    pub use weir_guards::write::traffic::WriterReport;
}

/// Metrics as plain samples, for any exporter.
pub mod metrics {
    pub use weir_base::metrics::{Family, Histogram, Metrics, Sample};
}

/// The names of the decisions, where modules are compiled, and why a promotion, a rollback or a fact
/// can be refused.
pub mod policy {
    pub use weir_engine::decision::{DecisionKind, UnknownDecisionError};
    pub use weir_engine::facts::FactError;
    pub use weir_engine::policy::RolloutError;

    /// Has policy files compiled in a child process, within `weir.compile.max-memory` and
    /// `weir.compile.max-time`, as the `weir` binary does.
    ///
    /// Call it on the first line of `main`. The child is your own program, started again under the
    /// name `weir-compiler`, and in that child this function never returns.
    ///
    /// ```no_run
    /// weir::policy::isolate_compiler();
    /// let host = weir::Host::builder().policy_dir("/etc/weir/policies").build()?;
    /// # Ok::<(), weir::StartError>(())
    /// ```
    pub fn isolate_compiler() {
        weir_engine::policy::isolate_compiler(weir_guards::admission::resources::free_memory);
    }
}
